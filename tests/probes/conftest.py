import json
from types import SimpleNamespace

import boto3
import pytest
from botocore.awsrequest import AWSResponse

from tests.probes.states import ACCOUNT, subjects_of
from tfstate_guard.probes.engine import Prober


class Wire:
    """A session that records its calls, and can answer them in AWS's place, as moto can't be made to."""

    def __init__(self):
        self.session = boto3.Session()
        self.session.events.register("before-parameter-build", self._note)
        self.session.events.register("before-call", self._answer)
        self.reset()

    def reset(self):
        self.calls, self.answers = [], {}

    def operations(self):
        return [call.operation for call in self.calls]

    def _note(self, params, model, context, **_):
        context["asked"] = json.loads(json.dumps(params))
        self.calls.append(
            SimpleNamespace(operation=model.name, params=context["asked"], region=context["client_region"])
        )

    def _answer(self, model, context, **_):
        if answer := self.answers.get(model.name) or self.answers.get("*"):
            reply = answer(context["asked"])
            return AWSResponse("", 400 if "Error" in reply else 200, {}, None), reply
        return None


@pytest.fixture(scope="session")
def _wire(endpoint):
    return Wire()


@pytest.fixture
def wire(_wire):
    _wire.reset()
    return _wire


@pytest.fixture(scope="session")
def _prober(_wire):
    return Prober(_wire.session, ACCOUNT)


@pytest.fixture
def prober(_prober, wire):
    return _prober


@pytest.fixture
def ask(prober):
    """Each object's status or, if it is unknown, why."""

    def answers(*entries, max_calls=None):
        survey = prober.survey(subjects_of(*entries), max_calls=max_calls)
        return [survey.why.get(number, status) for number, status in enumerate(survey.statuses)]

    return answers
