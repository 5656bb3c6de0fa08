"""Where alerts go. Its kind is told from the text as typed."""

import re
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from tfstate_guard.errors import UserError
from tfstate_guard.settings import Settings
from tfstate_guard_cli.common.subscriptions import HIDDEN, without_password

_EMAIL = re.compile(r"(?:mailto:|[^<>@]*<)?([^\s@<>,;:/]+@[^\s@<>,;:/]+\.[^\s@<>,;:/]+)>?")
_QUEUE = re.compile(r"arn:[\w-]+:sqs:[a-z0-9-]+:\d{12}:[\w.-]+")
_FUNCTION = re.compile(r"arn:[\w-]+:lambda:[a-z0-9-]+:\d{12}:function:[\w-]+(:[\w$-]+)?")
# The second form is the legacy one, in which no region means us-east-1.
_QUEUE_HOST = re.compile(
    r"(?:sqs(?:-fips)?\.([a-z0-9-]+)|(?:([a-z0-9-]+)\.)?queue)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)"
)
_QUEUE_PATH = re.compile(r"/(\d{12})/([\w.-]+)/?")
_CHAT_HOSTS = ("hooks.slack.com", ".webhook.office.com")


class Target(NamedTuple):
    protocol: Literal["email", "https", "sqs", "lambda"]
    endpoint: str

    def __str__(self) -> str:
        return without_password(self.endpoint)

    @property
    def hides_password(self) -> bool:
        """As when it is pasted from a listing."""
        return self.protocol == "https" and urlsplit(self.endpoint).password == HIDDEN

    @property
    def region(self) -> str:
        return self.endpoint.split(":")[3]

    @property
    def account(self) -> str:
        return self.endpoint.split(":")[4]


def parse_target(typed: str, guard: Settings) -> Target:
    """The guard's own queue shows what a queue's URL looks like at this endpoint."""
    text = _as_arn(typed.strip(), guard)
    if _QUEUE.fullmatch(text):
        if text.endswith(".fifo"):
            raise UserError("The guard's topics can't deliver to a FIFO queue. Give a standard one.")
        return Target("sqs", text)
    if _FUNCTION.fullmatch(text):
        return Target("lambda", text)
    if text.startswith("https://") and (host := _host(text)) and not re.search(r"\s", text):
        if host.endswith(_CHAT_HOSTS):
            raise UserError(
                "A Slack or Teams webhook can't confirm a subscription. "
                "Use the setting `slack_secret` or `teams_secret`."
            )
        return Target("https", text)
    if text.startswith("http://"):
        raise UserError("Alerts name your infrastructure, so they go only to https:// addresses.")
    if email := _EMAIL.fullmatch(text):
        return Target("email", email[1])
    raise UserError(
        "Give one email address, an https:// URL, a queue's ARN or URL, or a Lambda function's ARN."
    )


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _as_arn(text: str, guard: Settings) -> str:
    """Anything but a queue's URL stays as it is."""
    if not ((host := _host(text)) and (path := _QUEUE_PATH.fullmatch(urlsplit(text).path))):
        return text
    _, partition, _, region, *_ = guard.json_topic_arn.split(":")
    if regional := _QUEUE_HOST.fullmatch(host):
        region = regional[1] or regional[2] or "us-east-1"
    elif urlsplit(text).netloc != urlsplit(guard.events_queue_url).netloc:
        return text
    return f"arn:{partition}:sqs:{region}:{path[1]}:{path[2]}"
