"""A function of its own, which posts alerts and alarms from SNS to a Slack or Teams webhook.

Whoever has the webhook's URL can post, so no error here quotes it. Messages use only the elements that
show their text literally, since keys and addresses come from users.
"""

import html
import json
import os
import re
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from tfstate_guard.aws import Clients

SERVICE_VARIABLE, SECRET_VARIABLE = "TFSTATE_GUARD_CHAT", "TFSTATE_GUARD_WEBHOOK_SECRET"
_TIMEOUT_SECONDS = 15
_STEPS = ("What to run:", "Other commands:")
_CUT = "  (cut to fit)"
_WEBHOOK = re.compile(r"(https://|http://(localhost|127\.0\.0\.1)[:/])[!-~]+")

Paragraphs = list[list[str]]
Layout = Callable[[str, Paragraphs], object]


class NotPosted(Exception):
    """Lambda tries twice more, and counts an error, which raises the alarm."""


def handler(event: dict[str, Any], _context: object) -> None:
    service = os.environ[SERVICE_VARIABLE]
    url = _webhook(os.environ[SECRET_VARIABLE])
    for record in event["Records"]:
        if fault := _post(url, _fitted(*_LAYOUTS[service], *_read(record["Sns"]))):
            raise NotPosted(f"The {service} webhook {fault}.")


def _webhook(secret: str) -> str:
    """Read each time, so that a new URL takes effect at once."""
    text = Clients()("secretsmanager").get_secret_value(SecretId=secret).get("SecretString", "")
    with suppress(ValueError, AttributeError):  # The console stores a key and a value, as JSON.
        (text,) = json.loads(text).values()
    url = str(text).strip("\ufeff \t\r\n\"'")
    if not _WEBHOOK.fullmatch(url):
        raise NotPosted(f"The secret {secret} must hold the webhook's https:// URL, and nothing else.")
    return url


def _read(notification: dict[str, Any]) -> tuple[str, Paragraphs]:
    title, text = notification.get("Subject") or "tfstate-guard", notification["Message"]
    with suppress(ValueError, KeyError, TypeError):  # An alert is prose already.
        alarm = json.loads(text)
        text = f"{alarm['AlarmDescription']}\n\n{alarm['AlarmName']}\n{alarm['NewStateReason']}"
        title = "[tfstate-guard] The guard needs attention"
    return title, [paragraph.splitlines() for paragraph in text.split("\n\n") if paragraph.strip()]


def _fitted(layout: Layout, most_bytes: int, title: str, paragraphs: Paragraphs) -> bytes:
    """Lists lose their ends first. Only whole lines go, since half a command could be run by mistake."""
    while len(body := json.dumps(layout(title, paragraphs), separators=(",", ":"))) > most_bytes:
        longest = max(
            paragraphs, key=lambda lines: (lines[0] not in _STEPS and len(lines) > 2, len(str(lines)))
        )
        if longest == [_CUT]:
            paragraphs.pop()
        else:
            longest[-2 if longest[-1] == _CUT else -1 :] = [_CUT]
    return body.encode()


def _slack(title: str, paragraphs: Paragraphs) -> object:
    text = "\n\n".join("\n".join(lines) for lines in paragraphs)
    literal = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}
    return {
        "text": html.escape(title, quote=False),  # For notifications. Slack reads <...> as a mention or link.
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": title, "emoji": False}},
            {"type": "rich_text", "elements": [literal]},
        ],
    }


def _teams(title: str, paragraphs: Paragraphs) -> object:
    def block(text: str, spacing: str, **style: str) -> object:
        # A TextRun takes no Markdown, but it does expand {{DATE(...)}}, unless that spans two runs.
        runs = [{"type": "TextRun", "text": part, **style} for part in re.split(r"(?<={)(?={)", text)]
        return {"type": "RichTextBlock", "spacing": spacing, "inlines": runs}

    body = [block(title, "none", weight="bolder", size="medium")]
    for lines in paragraphs:
        for number, line in enumerate(lines):
            style = {"fontType": "monospace"} if line.startswith(" ") else {}
            body.append(block(line, "none" if number else "medium", **style))
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": body,
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _post(url: str, body: bytes) -> str | None:
    """Returns what went wrong. Unlike urllib, this follows no redirect, which would drop the body."""
    try:
        parts = urlsplit(url)
        connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        with closing(connect(parts.netloc, timeout=_TIMEOUT_SECONDS)) as connection:
            target = parts._replace(scheme="", netloc="", fragment="").geturl()
            connection.request("POST", target, body, {"Content-Type": "application/json"})
            status = connection.getresponse().status
    except (OSError, ValueError, HTTPException) as error:
        return f"could not be reached ({type(error).__name__})"
    return None if 200 <= status < 300 else f"answered with the status {status}"


# Teams refuses a message of over 28 KB. Slack's bound only keeps a message readable.
_LAYOUTS: dict[str, tuple[Layout, int]] = {"Slack": (_slack, 12_000), "Teams": (_teams, 24_000)}
