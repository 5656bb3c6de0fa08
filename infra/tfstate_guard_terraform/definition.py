"""The data that CDK reads, as Terraform locals. Placeholders name the variables and locals of `module/`."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict, replace

from tfstate_guard import chat, settings
from tfstate_guard_deploy import dashboard, permissions, resources
from tfstate_guard_deploy.bundle import PYTHON_VERSION
from tfstate_guard_deploy.options import MAX_KEYS_BYTES, MAX_POLICY_BYTES, OPTIONS, Options
from tfstate_guard_deploy.permissions import Site, Statement
from tfstate_guard_deploy.probe_layout import added_policies, first_statements
from tfstate_guard_deploy.probe_template import GUARD_ROLE_PATH, probe_role
from tfstate_guard_deploy.stored_settings import PART_CHARACTERS, settings_of
from tfstate_guard_terraform import setup_function
from tfstate_guard_terraform.archive import SETUP_MODULE
from tfstate_guard_terraform.hcl import Within, as_arn, each, ref

_HERE = Site(ref("local.partition"), ref("local.region"), ref("local.account"))
_BUCKET, _LEDGER, _QUEUE = ref("var.bucket"), ref("local.ledger_arn"), ref("local.queue_arn")
_TOPICS = {name: ref(f"local.topic_arns.{name}") for name in ("text", "json", "alarms")}
_TOPICS_KEY = ref("local.topics_key_arn")
_NAMES = {"bucket": _BUCKET} | {
    name: ref(f"local.names.{name}")
    for name in ("function", "logs", "rule", "queue", "queue_url", "dead_letters", "dead_letters_url")
}
_VARIABLES: dict[str, Any] = {name: ref(f"var.{name}") for name in OPTIONS}
_AS_GIVEN = Options(**_VARIABLES)
# For statements, which go through the lists.
_LISTED = replace(
    _AS_GIVEN,
    lock_tables=(each("var.lock_tables"),),
    accounts=(each("var.accounts"),),
    organization=each("compact([var.organization])"),
)
_REACH = permissions.Reach(
    tables=(each('coalescelist(var.lock_tables, ["*"])'),),
    keys=(
        as_arn(each("local.kms_key_arns")),
        each("local.kms_key_ids"),
        permissions.any_key(_HERE, each("local.kms_key_wildcard")),
    ),
)
_ACCOUNTS_IN_POLICY = 50  # So many roles of the longest name fit a managed policy.
_SETUP = resources.Function(
    "tfstate-guard: makes the ledger, which Terraform must not destroy, and turns on the bucket's events.",
    f"{SETUP_MODULE}.handler",
    memory_size=512,
    timeout=900,
)


def guard_locals() -> dict[str, object]:
    return _settings() | _events() | _functions() | _policies() | _monitoring()


def probe_role_locals() -> dict[str, object]:
    role, more = probe_role([each("var.guard_accounts")], ref("var.name"), _HERE.partition)
    return {"role": role, "more_policies": more}


def _settings() -> dict[str, object]:
    stored = settings_of(
        _AS_GIVEN,
        account=_HERE.account,
        ledger_table=ref("local.names.ledger"),
        events_queue_url=_NAMES["queue_url"],
        **{f"{name}_topic_arn": arn for name, arn in _TOPICS.items()},
        keys=ref("local.inline_keys"),
        stored_keys=ref("local.stored_keys"),
        terraform=True,
    )
    reading = {bool: "tobool(%s)", int: "tonumber(%s)"}
    per_key = {
        name: Within(reading.get(type(default), "%s"), ref(f'lookup(table, "{name}", null)'))
        for name, default in ({"pattern": ""} | asdict(settings.KeySettings())).items()
    }
    return {
        "settings": asdict(stored),
        "policy": asdict(_AS_GIVEN.policy()) | {"keys": []},
        "key_tables": Within("[for table in var.keys : %s]", per_key),
        "parameter_name": settings.parameter_name(_BUCKET),
        "keys_path": settings.keys_path(_BUCKET),
        "limits": {
            "policy_bytes": MAX_POLICY_BYTES,
            "keys_bytes": MAX_KEYS_BYTES,
            "part_characters": PART_CHARACTERS,
            "digest_characters": settings.DIGEST_CHARACTERS,
        },
        "descriptions": resources.DESCRIPTIONS,
        "ledger": {"table": resources.ledger_table(), "expiry": resources.LEDGER_EXPIRY},
    }


def _events() -> dict[str, object]:
    return {
        "event_pattern": resources.event_pattern(_BUCKET),
        "queues": resources.QUEUE_SECONDS | {"MaxReceiveCount": settings.MAX_RECEIVES},
        "mapping": {"batch_size": settings.BATCH_SIZE, "maximum_concurrency": resources.MAX_CONCURRENCY},
        "sweep": {"minutes": settings.SWEEP_MINUTES, "event": resources.SWEEP_EVENT},
        "topics": {"display_name": resources.TOPIC_DISPLAY_NAME, "serious": resources.SERIOUS},
    }


def _functions() -> dict[str, object]:
    def function(definition: resources.Function, environment: Mapping[str, str]) -> dict[str, object]:
        return definition._asdict() | {"environment": environment}

    service, secret = ref("service"), ref("secret")
    posting = function(
        resources.chat_function(service), {chat.SERVICE_VARIABLE: service, chat.SECRET_VARIABLE: secret}
    )
    return {
        "lambda": {
            "runtime": f"python{PYTHON_VERSION}",
            "log_days": resources.LOG_DAYS,
            "role_path": GUARD_ROLE_PATH,
        },
        "guard_function": function(
            resources.GUARD_FUNCTION, {settings.SETTINGS_VARIABLE: ref("jsonencode(local.settings)")}
        ),
        "setup_function": function(_SETUP, {setup_function.SETUP_VARIABLE: ref("jsonencode(local.setup)")}),
        "secrets": {service: _VARIABLES[setting] for service, setting in resources.CHATS.items()},
        "chat_functions": _for_each_chat(posting),
    }


def _policies() -> dict[str, object]:
    guard = permissions.guard_statements(
        _HERE,
        _LISTED,
        _REACH,
        ledger=_LEDGER,
        queue=_QUEUE,
        text_topic=_TOPICS["text"],
        json_topic=_TOPICS["json"],
        topics_key=_TOPICS_KEY,
    )
    guard += permissions.assume_statements(_HERE, replace(_LISTED, accounts=()))
    guard.append(permissions.stored_keys_statement(_HERE, each("local.buckets_with_stored_keys")))
    # Apart, since a first plan doesn't know the key, and then shows nothing of the policy that names it.
    on_key = [statement for statement in guard if _TOPICS_KEY in statement["Resource"]]
    assuming = permissions.assume_statements(
        _HERE, replace(_LISTED, accounts=(each("some"),), organization=None)
    )
    in_chat = {
        kind: _document(permissions.chat_statements(_HERE, secret, _REACH))
        for kind, secret in {"by_arn": as_arn(ref("secret")), "by_name": ref("secret")}.items()
    }
    on_alarms, on_topics_key = permissions.cloudwatch_statements(_HERE, _TOPICS["alarms"])
    return {
        "guard_policies": {
            "guard": _document([statement for statement in guard if statement not in on_key]),
            "topics": _document(on_key),
        },
        "probe_policies": [
            _document(p) for p in permissions.within_policy_size(first_statements(_HERE.partition))
        ],
        # The added probes come last, so that the accounts' policies keep their numbers.
        "account_policies": Within(
            "flatten(%s)",
            [
                Within(
                    f"[for some in chunklist(var.accounts, {_ACCOUNTS_IN_POLICY}) : %s]", _document(assuming)
                ),
                *map(_document, added_policies(_HERE.partition)),
            ],
        ),
        "chat_policies": _for_each_chat(in_chat),
        "setup_policy": _document(permissions.setup_statements(_HERE, _BUCKET, _LEDGER)),
        "pipeline_policy": _document(
            permissions.pipeline_statements(_HERE, _LISTED, ledger=_LEDGER, queue=_QUEUE)
        ),
        "cloudwatch_statements": {"topic": on_alarms, "key": on_topics_key},
    }


def _document(statements: list[Statement]) -> Within:
    """An empty list, such as of lock tables, leaves a statement with nothing to allow."""
    needed = Within("[for statement in %s : statement if length(statement.Resource) > 0]", statements)
    return Within("jsonencode(%s)", {"Version": "2012-10-17", "Statement": needed})


def _monitoring() -> dict[str, object]:
    of_chat = {name: ref(f"local.chat_names[service].{name}") for name in ("function", "logs")}
    return {
        "alarm_minutes": resources.ALARM_MINUTES,
        "alarms": {name: alarm.named(_NAMES) for name, alarm in resources.ALARMS.items()},
        "chat_alarms": _for_each_chat(
            resources.CHAT_ALARM.named(_NAMES | of_chat | {"service": ref("service")})
        ),
        "sweep_alarm": resources.SWEEP_ALARM.named(_NAMES) | {"missed": resources.MISSED_SWEEPS},
        "sweeps_expression": resources.SWEEPS_EXPRESSION.format(deployed_at=ref("local.deployed_at")),
        "dashboard": {
            "start": f"-P{dashboard.DAYS_SHOWN}D",
            "widgets": dashboard.widgets(_NAMES, _HERE.region, [each("local.alarm_arns")]),
        },
    }


def _for_each_chat(value: object) -> Within:
    return Within("{ for service, secret in local.chats : service => %s }", value)
