"""The settings, from a file, CDK's context or arguments. `OPTIONS`, at the end, has a row for each."""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import msgspec

from tfstate_guard.errors import UserError
from tfstate_guard.settings import KeyOverrides, KeySettings, Mode, PartialLoss, Policy
from tfstate_guard_deploy import values

Architecture = Literal["arm64", "x86_64"]
Readers = Mapping[str, Callable[[object], object]]

# Where a template remembers the settings that it was made from.
SETTINGS_METADATA = "TfstateGuardSettings"
# Lambda's environment and an SSM parameter hold 4,096 bytes each. The stack's own names take the rest.
MAX_POLICY_BYTES = 2800
# `keys` can go elsewhere. A template holds a megabyte, and has them twice: as given, and as stored.
MAX_KEYS_BYTES = 300_000
_MAX_FILE_BYTES = 1_000_000
MOST_IN_ROLE = 20  # Of tables, and of keys, so that the role's policy stays within IAM's limit.
MOST_IN_TRUST = 15  # A trust policy holds 2,048 characters.
# The CDK CLI's other context keys all have a namespace.
_CLI_CONTEXT = re.compile(r"acknowledged-issue-numbers|cli-telemetry|@.*|.*:.*")


class SettingError(ValueError, UserError):
    """One line that names the setting."""


class Options(Policy, frozen=True, kw_only=True):
    """The function's policy, and what only a deployment needs to know."""

    bucket: str
    kms_keys: tuple[str, ...] = ()
    emails: tuple[str, ...] = ()
    architecture: Architecture = "arm64"
    slack_secret: str | None = None
    teams_secret: str | None = None

    def policy(self) -> Policy:
        return Policy(**{name: getattr(self, name) for name in Policy.__struct_fields__})

    @property
    def stores_keys_apart(self) -> bool:
        return _size(self.policy()) > MAX_POLICY_BYTES

    def plain(self) -> dict[str, Any]:
        """As `read_options` takes them."""
        return {name: msgspec.to_builtins(getattr(self, name)) for name in OPTIONS}


class Option(NamedTuple):
    name: str
    parse: Callable[[object], object]
    help: str

    @property
    def default(self) -> Any:
        return getattr(Options(bucket=""), self.name)

    @property
    def per_key(self) -> bool:
        return self.name in KeySettings.__struct_fields__


def options_from_context(context: Mapping[str, object]) -> Options:
    return read_options({name: value for name, value in context.items() if not _CLI_CONTEXT.fullmatch(name)})


def read_options(given: Mapping[str, object]) -> Options:
    """Check every setting. One that is None comes from the file that `config` names, or keeps its default."""
    chosen = _read_table(given, {**_READERS, "config": _path})
    if path := chosen.pop("config", None):
        chosen = read_file(path) | chosen
    if "bucket" not in chosen:
        raise SettingError("Setting 'bucket' is missing. Name the state bucket: -c bucket=NAME")
    options = Options(**chosen)
    _check_size(options)
    return options


def read_file(path: Path) -> dict[str, Any]:
    """The settings that a TOML file gives, checked."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise SettingError(f"A settings file has at most {_MAX_FILE_BYTES:,} bytes.")
        return _read_table(tomllib.loads(data.decode(json.detect_encoding(data))), _READERS)
    except OSError as error:
        raise SettingError(f"Can't read the settings file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise SettingError(f"{path} is neither UTF-8 nor UTF-16. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = "Text goes in straight quotes, and so does an account id that starts with 0."
        raise SettingError(f"{path}: This is not TOML: {error}. {advice}") from None
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None


def read_trust(guard_accounts: object, name: object) -> tuple[tuple[str, ...], str]:
    """The probe role's own settings."""
    readers: Readers = {"guard_accounts": values.accounts, "name": values.role_name}
    read = _read_table({"guard_accounts": guard_accounts, "name": name}, readers)
    if not 1 <= len(read.get("guard_accounts", ())) <= MOST_IN_TRUST:
        raise SettingError(f"Setting 'guard_accounts': give 1 to {MOST_IN_TRUST} accounts that hold a guard.")
    return read["guard_accounts"], read.get("name", Policy().probe_role)


def compact_json(value: object) -> str:
    """Unlike msgspec, json escapes what is not ASCII, so no tool on the way can alter a pattern."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def stack_name(bucket: str) -> str:
    if "." not in bucket:
        return f"tfstate-guard-{bucket}"
    # A stack's name allows no dots. No bucket's name has a capital, so none can spell this suffix.
    digest = hashlib.sha256(bucket.encode()).hexdigest()[:8].upper()
    return f"tfstate-guard-{bucket.replace('.', '-')}-H{digest}"


def _read_table(given: Mapping[str, object], readers: Readers) -> dict[str, Any]:
    read: dict[str, Any] = {}
    for name, value in given.items():
        if name not in readers:
            raise SettingError(f"Unknown setting {name!r}. {values.suggest(name, readers)}")
        try:
            if value is not None:
                read[name] = readers[name](value)
        except ValueError as error:
            raise SettingError(f"Setting {name!r}: {error}") from None
    return read


def _keys(value: object) -> tuple[KeyOverrides, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(table, Mapping) for table in value):
        raise ValueError("in the settings file, start each pattern's table with [[keys]], in two brackets.")
    rules = []
    for number, table in enumerate(value, 1):
        try:
            rules.append(_key_overrides(table))
        except ValueError as error:
            raise ValueError(f"table {number}: {error}") from None
    return tuple(rules)


def _key_overrides(table: Mapping[str, object]) -> KeyOverrides:
    for name in table:
        if name in OPTIONS and not OPTIONS[name].per_key:
            raise ValueError(f"{name!r} is for the whole bucket. Move it above the first [[keys]].")
    per_key = {name: option.parse for name, option in OPTIONS.items() if option.per_key}
    read = _read_table(table, {"pattern": values.key_pattern, **per_key})
    if "pattern" not in read:
        raise ValueError('it needs a pattern, such as pattern = "prod/*".')
    return KeyOverrides(**read)


def _path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not value:
        raise ValueError(f"{value!r} is not a file's path.")
    return Path(os.path.expanduser(value))  # noqa: PTH111 - A shell leaves `config=~/x` as it is.


def _size(value: object) -> int:
    """Lambda measures its environment as JSON, where each of these quotes is escaped."""
    return len(json.dumps(compact_json(value)))


def _check_size(options: Options) -> None:
    rest = msgspec.structs.replace(options.policy(), keys=())
    if (size := _size(rest)) > MAX_POLICY_BYTES:
        largest = max(rest.__struct_fields__, key=lambda name: _size(getattr(rest, name)))
        advice = "Give 'organization' instead." if largest == "accounts" else "Use fewer, wider patterns."
        raise SettingError(
            f"The function's settings take {size} bytes, and {MAX_POLICY_BYTES} fit. "
            f"The largest is {largest!r}. {advice}"
        )
    if (size := _size(options.keys)) > MAX_KEYS_BYTES:
        raise SettingError(
            f"Setting 'keys': it takes {size:,} bytes, and {MAX_KEYS_BYTES:,} fit. Use fewer, wider patterns."
        )
    if options.stores_keys_apart and values.known_only_at_deployment(compact_json(options.keys)):
        raise SettingError("Setting 'keys': so many are compressed at synth, so no pattern can hold a token.")


_architecture = values.one_of(get_args(Architecture), aarch64="arm64", amd64="x86_64", x86_64="x86_64")
# A template's metadata lists them in this order.
_ROWS = (
    Option("bucket", values.bucket, "The state bucket."),
    Option("lock_tables", values.list_of(values.lock_table, MOST_IN_ROLE), "Use no other lock table."),
    Option("kms_keys", values.list_of(values.kms_key, MOST_IN_ROLE), "Use no other KMS key."),
    Option("emails", values.list_of(values.EMAIL.check), "Gets serious alerts, and alarms."),
    Option("exclude", values.list_of(values.key_pattern), "Keys to leave alone."),
    Option("hold", values.switch, "Whether a restored state is held until a person decides."),
    Option("mode", values.one_of(get_args(Mode)), "alert is a trial."),
    Option("large_wipe", values.count, "Restore an unverified wipe from this many objects."),
    Option("architecture", _architecture, "The Lambda's."),
    Option("partial_loss", values.one_of(get_args(PartialLoss)), "What to do about an undeclared one."),
    Option("accounts", values.accounts, "An account with the probe role."),
    Option("organization", values.organization, "Or any account of this."),
    Option("probe_role", values.role_name, "The probe role's name."),
    Option("slack_secret", values.secret, "Holds a Slack webhook."),
    Option("teams_secret", values.secret, "Holds a Teams webhook."),
    Option("keys", _keys, "Other values for the keys that match a pattern."),
)
OPTIONS = {option.name: option for option in _ROWS}
_READERS = {option.name: option.parse for option in _ROWS}
