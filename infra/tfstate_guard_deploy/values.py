"""One reader for each kind of value. Each takes what people type, or raises a ValueError with the cause."""

import json
import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import NamedTuple

_KEY_ID = r"([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32})"
_SECRET_ARN = r"arn:aws[\w-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+-[A-Za-z0-9]{6}"  # noqa: S105


class Form(NamedTuple):
    """Terraform checks its variables with these too, so a pattern has only what RE2 knows."""

    pattern: str
    what: str

    def check(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text) and not known_only_at_deployment(text):
            raise ValueError(f"{text!r} is not {self.what}.")
        return text


BUCKET = Form(
    r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]",
    "a bucket's name (3 to 63 lower-case letters, digits, dots and hyphens)",
)
TABLE = Form(r"[A-Za-z0-9_.-]{3,255}", "a DynamoDB table's name")
KMS_KEY = Form(rf"(arn:aws[\w-]*:kms:[a-z0-9-]+:\d{{12}}:key/)?{_KEY_ID}", "a KMS key's ARN or id")
EMAIL = Form(r'[^\s@<>;,"]+@[\w-]+(\.[\w-]+)+', "an email address")
ACCOUNT = Form(r"[0-9]{12}", "an account's id (12 digits, in quotes if the first is 0)")
ORGANIZATION = Form(r"o-[a-z0-9]{10,32}", "an organisation's id, like o-a1b2c3d4e5")
ROLE_NAME = Form(r"[A-Za-z0-9_+=,.@-]{1,64}", "a role's name, without its ARN or path")
SECRET = Form(rf"{_SECRET_ARN}|[\w/+=.@-]{{1,512}}", "the secret's name or full ARN")
COUNT = Form(r"0*[1-9][0-9]{0,8}", "a whole number from 1 to 999999999")


def bucket(value: object) -> str:
    name, _, key = re.sub(r"^(s3://|arn:[\w-]+:s3:::)", "", _text(value), flags=re.I).partition("/")
    if key:
        raise ValueError(f"{value!r} names a key. The guard covers a whole bucket: give {name!r}.")
    return BUCKET._replace(pattern=rf"(?!.*\.\.){BUCKET.pattern}").check(name)


def lock_table(text: str) -> str:
    if arn := re.fullmatch(r"arn:.*:table/(.+)", text):
        raise ValueError(f"give the name, {arn[1]!r}, of a table in the bucket's account and region.")
    return TABLE.check(text)


def kms_key(text: str) -> str:
    if "alias/" in text:
        raise ValueError(
            f"{text!r} is an alias, which grants nothing in IAM. Give the ARN from `aws kms describe-key`."
        )
    return KMS_KEY.check(text)


def key_pattern(value: object) -> str:
    if not (text := _text(value)):
        raise ValueError("it is empty, and would match no key.")
    if text.startswith(("s3://", "/")):
        raise ValueError(
            f"{text!r} would match no key. Leave out the bucket and the slash, as in 'sandbox/*'."
        )
    if text.endswith("/"):
        raise ValueError(f"{text!r} must match whole keys. Did you mean {text + '*'!r}?")
    if "{" in text and not known_only_at_deployment(text):
        raise ValueError(f"{text!r} has braces. Patterns know only *, ? and [...].")
    return text


def accounts(value: object) -> tuple[str, ...]:
    """An id is all digits, so people write it without quotes."""
    if isinstance(value, str):
        value = _split(value.strip())
    listed = value if isinstance(value, list | tuple) else [value]
    return list_of(_account)([str(item) for item in listed])


def _account(text: str) -> str:
    if re.fullmatch(r"[0-9]{4}-[0-9]{4}-[0-9]{4}", text):  # As the console shows it.
        return text.replace("-", "")
    return ACCOUNT.check(text)


def organization(value: object) -> str | None:
    text = _text(value)
    return ORGANIZATION.check(text) if text else None


def role_name(value: object) -> str:
    return ROLE_NAME.check(_text(value))


def secret(value: object) -> str | None:
    """The value is never quoted back: it may be the webhook itself."""
    text = value.strip() if isinstance(value, str) else "?"
    if text and not re.fullmatch(SECRET.pattern, text) and not known_only_at_deployment(text):
        raise ValueError(f"keep the webhook's URL in Secrets Manager, and give {SECRET.what}.")
    return text or None


def list_of(read_item: Callable[[str], str], most: int = 1000) -> Callable[[object], tuple[str, ...]]:
    def read(value: object) -> tuple[str, ...]:
        if isinstance(value, str):
            value = _split(value.strip())
        if not isinstance(value, list | tuple):
            raise ValueError(f"{value!r} is not a list.")
        items = tuple(dict.fromkeys(read_item(text) for text in map(_text, value) if text))
        if len(items) > most:
            raise ValueError(f"it has {len(items)} entries, and {most} fit.")
        return items

    return read


def _split(text: str) -> object:
    if not text.startswith("["):
        # cmd.exe hands quotes on as typed.
        return [item.strip().strip("'\"") for item in text.split(",")]
    try:
        return json.loads(text)
    except ValueError:
        raise ValueError(
            f'{text!r} is not a JSON list. Write a,b or, quoted for the shell, ["a","b"].'
        ) from None


def switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"{value!r} is neither true nor false.")
    return word in ("true", "yes", "on", "1")


def count(value: object) -> int:
    if not re.fullmatch(COUNT.pattern, str(value).strip()):
        raise ValueError(f"{value!r} is not {COUNT.what}.")
    return int(str(value))


def one_of(choices: Collection[str], **synonyms: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        word = _text(value).lower()
        word = synonyms.get(word.replace("-", "_"), word)
        if word not in choices:
            raise ValueError(f"{value!r} is not known. {suggest(word, choices)}")
        return word

    return read


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{value!r} is not text.")
    return value.strip()


def known_only_at_deployment(text: str) -> bool:
    """A CDK token, such as `bucket.bucket_name` in the app that holds the construct."""
    return "${Token[" in text


def suggest(word: str, choices: Collection[str]) -> str:
    close = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
