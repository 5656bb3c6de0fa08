"""The module's variables. Names, defaults and forms are those of every other way to give a setting."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, get_args

from tfstate_guard.settings import KeyOverrides, Mode, PartialLoss
from tfstate_guard_deploy import values
from tfstate_guard_deploy.options import MOST_IN_ROLE, MOST_IN_TRUST, OPTIONS, Architecture
from tfstate_guard_deploy.values import Form
from tfstate_guard_terraform.hcl import block, expression, ref

_REQUIRED = object()


class Variable(NamedTuple):
    type: str
    description: str
    form: Form | None = None  # Of the value, or of each in a list.
    checks: tuple[tuple[str, str], ...] = ()  # Conditions, each with its message.
    default: object = _REQUIRED


def _one_of(*choices: str) -> Form:
    return Form("|".join(choices), f"one of {', '.join(choices)}")


def _matches(form: Form, value: str) -> str:
    return f"can(regex({expression(f'^(?:{form.pattern})$')}, {value}))"


def _at_most(name: str, most: int) -> tuple[str, str]:
    return f"length(var.{name}) <= {most}", f"At most {most} fit."


_PATTERN = Form(
    r"[^\s/{]([^{]*[^\s/{])?",
    "a pattern of whole keys, such as sandbox/*, with no bucket, braces, or slash at either end",
)
_PER_KEY = {
    "pattern": _PATTERN,
    "mode": _one_of(*get_args(Mode)),
    "hold": _one_of("true", "false"),
    "large_wipe": values.COUNT,
    "partial_loss": _one_of(*get_args(PartialLoss)),
}


def _without_bucket(patterns: str) -> tuple[str, str]:
    return (
        f'!anytrue([for p in {patterns} : can(regex("^s3://", p))])',
        "Leave s3://BUCKET/ out of a pattern.",
    )


def _in_each_table(name: str) -> tuple[str, str]:
    given = f'lookup(table, "{name}", null)'
    wanted = "" if name == "pattern" else f" if {given} != null"
    condition = f"alltrue([for table in var.keys : {_matches(_PER_KEY[name], given)}{wanted}])"
    return condition, f"Each {name} must be {_PER_KEY[name].what}."


_FIELDS = KeyOverrides.__struct_fields__
_SETTINGS = {
    "bucket": Variable(
        "string",
        "The state bucket's name. It must have versioning on, and be in the provider's account and region.",
        values.BUCKET,
        (('!strcontains(var.bucket, "..")', "A bucket's name has no two dots in a row."),),
    ),
    "lock_tables": Variable(
        "list(string)",
        "Narrows the guard to these DynamoDB lock tables. By default it finds them.",
        values.TABLE,
        (_at_most("lock_tables", MOST_IN_ROLE),),
    ),
    "kms_keys": Variable(
        "list(string)",
        "Narrows the guard to these customer-managed KMS keys. By default it can use any that IAM allows.",
        values.KMS_KEY,
        (_at_most("kms_keys", MOST_IN_ROLE),),
    ),
    "emails": Variable("list(string)", "Who gets warnings, critical alerts and alarms.", values.EMAIL),
    "exclude": Variable(
        "list(string)", "Patterns of keys to leave alone.", _PATTERN, (_without_bucket("var.exclude"),)
    ),
    "hold": Variable("bool", "Whether a restored state is held until a person decides."),
    "mode": Variable("string", "restore, or alert for a trial that restores nothing.", _PER_KEY["mode"]),
    "large_wipe": Variable(
        "number", "From this many objects, a wipe is restored though AWS can't confirm it.", values.COUNT
    ),
    "architecture": Variable(
        "string", "The functions' processor: arm64 or x86_64.", _one_of(*get_args(Architecture))
    ),
    "partial_loss": Variable(
        "string",
        "When some objects leave a state undeclared and still exist: alert, hold or restore.",
        _PER_KEY["partial_loss"],
    ),
    "accounts": Variable("list(string)", "Other accounts that have the probe role.", values.ACCOUNT),
    "organization": Variable(
        "string", "An organisation, any of whose accounts the guard may ask.", values.ORGANIZATION
    ),
    "probe_role": Variable("string", "The name of the role that it assumes there.", values.ROLE_NAME),
    "slack_secret": Variable("string", "The Secrets Manager secret with a Slack webhook.", values.SECRET),
    "teams_secret": Variable("string", "The Secrets Manager secret with a Teams webhook.", values.SECRET),
    # With a type of object, Terraform would drop a misspelt attribute without a word.
    "keys": Variable(
        "list(map(string))",
        f"Other values for some keys: a pattern, and any of {', '.join(_FIELDS[1:])}. Later ones win.",
        checks=(
            (
                "alltrue([for name in flatten([for table in var.keys : keys(table)]) : "
                f"{_matches(_one_of(*_FIELDS), 'name')}])",
                f"Each can have only {', '.join(_FIELDS)}.",
            ),
            *map(_in_each_table, _FIELDS),
            _without_bucket('[for table in var.keys : lookup(table, "pattern", null)]'),
        ),
    ),
}
_CONVENTIONAL = {
    "permissions_boundary": Variable(
        "string",
        "The ARN of a policy to set as each role's permissions boundary.",
        Form(r"arn:aws[\w-]*:iam::(\d{12}|aws):policy/.+", "an IAM policy's ARN"),
        default=None,
    ),
    "tags": Variable("map(string)", "Tags for all that takes them.", default={}),
}
GUARD_VARIABLES = {
    name: _SETTINGS[name]._replace(default=_REQUIRED if name == "bucket" else option.default)
    for name, option in OPTIONS.items()
} | _CONVENTIONAL
PROBE_ROLE_VARIABLES = {
    "guard_accounts": Variable(
        "list(string)",
        "The accounts whose guards may assume the role.",
        values.ACCOUNT,
        (("length(var.guard_accounts) > 0", "Give at least one."), _at_most("guard_accounts", MOST_IN_TRUST)),
    ),
    "name": GUARD_VARIABLES["probe_role"]._replace(description="The role's name: the guard's probe_role."),
} | _CONVENTIONAL


def declarations(variables: Mapping[str, Variable]) -> str:
    return "\n\n".join(_declaration(name, variable) for name, variable in variables.items())


def _declaration(name: str, variable: Variable) -> str:
    attributes: dict[str, object] = {"description": variable.description, "type": ref(variable.type)}
    attributes |= {} if variable.default is _REQUIRED else {"default": variable.default}
    attributes |= {} if variable.default is None else {"nullable": False}
    validations = (
        block("validation", {"condition": ref(condition), "error_message": message})
        for condition, message in _checks(name, variable)
    )
    return block(f'variable "{name}"', attributes, *validations)


def _checks(name: str, variable: Variable) -> Iterable[tuple[str, str]]:
    if (form := variable.form) and variable.type == "list(string)":
        yield f"alltrue([for item in var.{name} : {_matches(form, 'item')}])", f"Each must be {form.what}."
    elif form:
        unset = f"var.{name} == null || " if variable.default is None else ""
        yield unset + _matches(form, f"var.{name}"), f"It must be {form.what}."
    yield from variable.checks


def table(variables: Mapping[str, Variable]) -> str:
    """In Markdown."""
    rows = ["| Name | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, variable in variables.items():
        default = "required" if variable.default is _REQUIRED else f"`{expression(variable.default)}`"
        rows.append(f"| `{name}` | `{variable.type}` | {default} | {variable.description} |")
    return "\n".join(rows)
