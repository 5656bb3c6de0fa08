"""The chat function, against a server of the test's own on loopback."""

import json
import traceback

import pytest

from tests.cdk.webhook import ALERT, KEY, NEXT, TOKEN
from tests.cdk.webhook import server as server
from tfstate_guard import chat


@pytest.fixture
def post(aws, server, monkeypatch):
    def post(service, notification, secret=server.url):
        aws("secretsmanager").create_secret(Name="webhook", SecretString=secret)
        monkeypatch.setenv(chat.SECRET_VARIABLE, "webhook")
        monkeypatch.setenv(chat.SERVICE_VARIABLE, service)
        chat.handler({"Records": [{"Sns": notification}]}, None)
        ((path, content_type, body),) = server.posts
        assert (path, content_type) == (f"/{TOKEN}", "application/json")
        assert len(body) < 28_000
        return json.loads(body)

    return post


def lines_of(message):
    if "blocks" in message:
        (literal,) = message["blocks"][1]["elements"]
        assert (literal["type"], literal["elements"][0]["type"]) == ("rich_text_preformatted", "text")
        return literal["elements"][0]["text"].splitlines()
    (attachment,) = message["attachments"]
    assert (message["type"], attachment["contentType"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
    )
    runs = [block["inlines"] for block in attachment["content"]["body"]]
    assert all(run["type"] == "TextRun" and "{{" not in run["text"] for line in runs for run in line)
    return ["".join(run["text"] for run in line) for line in runs]


@pytest.mark.parametrize("service", ["Slack", "Teams"])
def test_a_key_stays_text(post, service):
    message = post(service, ALERT)
    assert {f"Lost state: {KEY}", NEXT} <= set(lines_of(message))
    if service == "Slack":
        assert ("<" in message["text"], message["mrkdwn"]) == (False, False)
        assert message["blocks"][0]["text"]["type"] == "plain_text"


@pytest.mark.parametrize("service", ["Slack", "Teams"])
def test_a_long_alert_loses_whole_lines_of_its_lists_and_keeps_its_commands(post, service):
    listed = [f"  alive {n} {'é' * 280}" for n in range(100)]
    lines = lines_of(post(service, ALERT | {"Message": "\n".join([*listed, "", ALERT["Message"]])}))
    assert {listed[0], "  (cut to fit)", NEXT} <= set(lines)
    assert {line for line in lines if "alive" in line} < set(listed)


def test_an_alarm_is_put_into_words(post):
    alarm = {
        "AlarmName": "Errors",
        "AlarmDescription": "It crashed.",
        "NewStateReason": "Crossed",
        "Trigger": {},
    }
    message = post("Slack", {"Subject": None, "Message": json.dumps(alarm)})
    assert lines_of(message) == ["It crashed.", "", "Errors", "Crossed"]


@pytest.mark.parametrize("form", ["URL\r\n", '"URL"', '{"webhook": "URL"}'])
def test_the_secret_is_read_as_people_store_it(post, server, form):
    assert NEXT in lines_of(post("Teams", ALERT, form.replace("URL", server.url)))


@pytest.mark.parametrize(
    ("status", "form", "cause"),
    [
        (404, "URL", "status 404"),
        (302, "URL", "status 302"),
        (200, "URL and more", "must hold"),
        (200, '{"a": "URL", "b": "URL"}', "must hold"),
        (200, "TLS", "could not be reached"),
    ],
)
def test_a_failure_raises_without_the_url(post, server, status, form, cause):
    server.status = status
    secret = form.replace("URL", server.url).replace("TLS", server.url.replace("http", "https"))
    with pytest.raises(chat.NotPosted, match=cause) as failure:
        post("Slack", ALERT, secret)
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))
