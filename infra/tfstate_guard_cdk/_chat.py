"""Slack and Teams. Each gets a function of its own, so that a retry for one repeats nothing in the other."""

from functools import partial
from typing import cast

from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns_subscriptions as subscriptions
from constructs import Construct

from tfstate_guard.chat import SECRET_VARIABLE, SERVICE_VARIABLE
from tfstate_guard_cdk._functions import HERE, python_function
from tfstate_guard_cdk._nag import acknowledge_wildcards
from tfstate_guard_cdk._topics import Topics
from tfstate_guard_deploy.options import Options
from tfstate_guard_deploy.permissions import any_key, chat_statements, reach_of
from tfstate_guard_deploy.resources import CHATS, chat_function


def add_chats(
    scope: Construct, options: Options, *, code: lambda_.Code, topics: Topics
) -> dict[str, lambda_.Function]:
    """Returns each service's function."""
    functions = {}
    for service, setting in CHATS.items():
        if not (secret := getattr(options, setting)):
            continue
        functions[service] = function = python_function(
            Construct(scope, service),
            chat_function(service),
            code=code,
            architecture=lambda_.Architecture.custom(options.architecture),
            environment={SERVICE_VARIABLE: service, SECRET_VARIABLE: secret},
            statements=chat_statements(HERE, secret, reach_of(HERE, options)),
        )
        acknowledge_wildcards(cast("Construct", function.role), [any_key(HERE)], "Only for its own secret.")
        topics.subscribe(partial(subscriptions.LambdaSubscription, function))
    return functions
