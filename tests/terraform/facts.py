"""A plan and a template, each as a set of facts in CloudFormation's words.

Every property of every resource becomes a fact, unless it is named here. So one that only one side has, also
of a type that neither has today, is a difference.
"""

import json
import re
from itertools import product

import msgspec

from tests.cdk.synthesized import listed
from tfstate_guard.settings import SETTINGS_VARIABLE, Settings
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION
from tfstate_guard_terraform.setup_function import SETUP_VARIABLE

TOPICS_KEY, DEPLOYED_AT = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/topics", "1700000000"
# By Terraform's type: CloudFormation's, and the attribute with the name.
_TYPES = {
    "aws_cloudwatch_dashboard": ("Dashboard", "dashboard_name"),
    "aws_cloudwatch_event_rule": ("Rule", "name"),
    "aws_cloudwatch_event_target": ("Target", "rule"),
    "aws_cloudwatch_log_group": ("LogGroup", "name"),
    "aws_cloudwatch_metric_alarm": ("Alarm", "alarm_name"),
    "aws_iam_policy": ("ManagedPolicy", "name"),
    "aws_iam_role": ("Role", "name"),
    "aws_iam_role_policy": ("Role", "role"),
    "aws_kms_key": ("Key", None),
    "aws_lambda_event_source_mapping": ("EventSourceMapping", None),
    "aws_lambda_function": ("Function", "function_name"),
    "aws_lambda_permission": ("Permission", None),
    "aws_sns_topic": ("Topic", "name"),
    "aws_sns_topic_subscription": ("Subscription", None),
    "aws_sqs_queue": ("Queue", "name"),
    "aws_ssm_parameter": ("Parameter", "name"),
}
_RENAMED = {
    "assume_role_policy": "AssumeRolePolicyDocument",
    "insecure_value": "Value",
    "message_retention_seconds": "MessageRetentionPeriod",
    "metric_query": "Metrics",
    "visibility_timeout_seconds": "VisibilityTimeout",
}
_AS_JSON = {"AssumeRolePolicyDocument", "DashboardBody", "EventPattern", "FilterPolicy", "Input", "Policy"}
_AS_JSON |= {"RedrivePolicy"}
# What AWS does anyway, and only one side spells out. For the rest that is false, or zero.
_DEFAULTS = {
    "ActionsEnabled": True,
    "ConfirmationTimeoutInMinutes": 1,
    "CustomerMasterKeySpec": "SYMMETRIC_DEFAULT",
    "Enabled": True,
    "EventBusName": "default",
    "IsEnabled": True,
    "KeyUsage": "ENCRYPT_DECRYPT",
    "MaxMessageSize": 262144,
    "MaxSessionDuration": 3600,
    "PackageType": "Zip",
    "Path": "/",
    "Region": REGION,
    "ReservedConcurrentExecutions": -1,
    "State": "ENABLED",
}
# The code has tests of its own, and so have tags.
UNCOMPARED = {"filename", "source_code_hash", "tags", "tags_all"}


def _facts(kind, name, properties):
    properties = _without_defaults(properties)
    for field in _AS_JSON & properties.keys():
        if isinstance(properties[field], str):
            properties[field] = json.loads(properties[field])
    for field in {"Policy", "AssumeRolePolicyDocument"} & properties.keys():
        yield from ((kind, name, field, *grant) for grant in _grants(properties.pop(field)))
    for widget in properties.get("DashboardBody", {}).get("widgets", []):
        widget["properties"].get("alarms", []).sort()
    if name is None:
        yield kind, _text(properties)
    else:
        yield from ((kind, name, field, _text(value)) for field, value in properties.items())


def _without_defaults(properties):
    given = {name: value for name, value in properties.items() if value not in (None, "", [], {})}
    return {name: value for name, value in given.items() if value != _DEFAULTS.get(name, False)}


def _grants(document):
    for statement in document["Statement"]:
        rest = {k: v for k, v in statement.items() if k not in ("Sid", "Action", "Resource")}
        for pair in product(listed(statement["Action"]), listed(statement.get("Resource", "-"))):
            yield *pair, _text(rest | {"Version": document["Version"]})


def _text(value):
    return json.dumps(value, sort_keys=True)


def _with_settings(resources):
    """The two compress differently, so the keys are compared as the function and the commands read them."""
    stored = {name: given["Value"] for kind, name, given in resources if kind == "Parameter"}

    def as_read(text):
        settings = msgspec.json.decode(text, type=Settings)
        whole = settings.with_stored_keys(lambda Name: {"Parameter": {"Value": stored[Name]}})
        read = msgspec.to_builtins(whole) | {"stored_keys": bool(settings.stored_keys)}
        return read | {"terraform": None, "fields": sorted(json.loads(text))}

    for kind, name, given in resources:
        if kind == "Parameter" and "/keys/" in name:
            name, given = re.sub(r"/keys/.*", "/keys/", name), given | {"Value": None}
        elif kind == "Parameter":
            given = given | {"Value": as_read(given["Value"])}
        elif SETTINGS_VARIABLE in (variables := given.get("Environment", {}).get("Variables", {})):
            read = variables | {SETTINGS_VARIABLE: as_read(variables[SETTINGS_VARIABLE])}
            given = given | {"Environment": {"Variables": read}}
        yield from _facts(kind, name, given)


def of_plan(changes):
    planned = {address: (each["type"], each["change"]["after"]) for address, each in changes.items()}
    resources = []
    for address, (kind, after) in planned.items():
        if kind == "aws_lambda_function" and ".module.setup." in address:
            setup = json.loads(after["environment"][0]["variables"][SETUP_VARIABLE])
            expiry = {"TimeToLiveSpecification": {"AttributeName": setup["expiry"], "Enabled": True}}
            resources.append(("Table", setup["name"], setup["table"] | expiry))
        if is_setup(address) or kind == "aws_iam_role_policy_attachment":
            continue
        theirs, named_by = _TYPES.get(kind, (kind, None))
        name, given = after.get(named_by), _translated(after, but=named_by)
        attachment = planned.get(address.replace("aws_iam_policy", "aws_iam_role_policy_attachment"))
        if kind == "aws_iam_policy" and attachment:
            theirs, name = "Role", attachment[1]["role"]
        if kind.startswith("aws_sqs_queue_"):  # A plan doesn't know a queue's URL.
            queue = address.replace("_redrive_policy.events", '.this["events"]').replace("_policy.", ".")
            theirs, name = "Queue", planned[queue][1]["name"]
        if kind == "aws_iam_role_policy":
            del given["Name"]
        if kind == "aws_lambda_function":  # Nor the role's ARN.
            role = planned[address.replace(kind, "aws_iam_role")][1]["name"]
            given |= {"Role": role, "LoggingConfig": {"LogGroup": f"/aws/lambda/{name}"}}
        resources.append((theirs, name, given))
    return set(_with_settings(resources))


def is_setup(address):
    """It has the place of the stack's custom resource."""
    return bool(re.search(r"module\.setup\.|aws_lambda_invocation|terraform_data", address))


def _translated(attributes, but=None):
    given = {}
    for name, value in attributes.items():
        if name == "metric_query":
            value = sorted(map(_query, value), key=lambda query: query["Id"])
        elif name == "dimensions":
            value = [{"Name": key, "Value": item} for key, item in sorted((value or {}).items())]
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            (value,) = map(_translated, value)
        if name not in (but, *UNCOMPARED):
            given[_RENAMED.get(name, name.title().replace("_", ""))] = value
    return _without_defaults(given)


def _query(block):
    query = {"ReturnData": False} | _translated(block)
    if metric := query.pop("Metric", None):
        query["MetricStat"] = {name: metric.pop(name) for name in ("Period", "Stat")} | {"Metric": metric}
    return query | ({"Id": "expr_1"} if query["ReturnData"] else {})


class _Template:
    """With the module's names for its resources."""

    def __init__(self, template, base):
        self.resources, self._base = template["Resources"], base

    def name(self, logical_id):
        path, kind = logical_id[len("Guard") : -8], self.kind(logical_id)
        if function := re.fullmatch("(Handler|Slack|Teams)(Function|Role|Logs)", path):
            name = f"{self._base}-{function[1].lower()}".removesuffix("-handler")
            return f"/aws/lambda/{name}" if kind == "LogGroup" else name
        if kind == "Alarm":
            return f"{self._base}-{path.removeprefix('Alarms')}"
        odd = {"EventsQueue": "-events", "EventsDeadLetters": "-dead-letters", "EventsRule": "-writes"}
        ending = (odd | {"Dashboard": ""}).get(path, "-" + path.removeprefix("Topics").lower())
        return self._base + ending

    def kind(self, logical_id):
        return self.resources[logical_id]["Type"].rpartition(":")[2]

    def arn(self, logical_id):
        forms = {
            "Alarm": "cloudwatch alarm:%s",
            "Function": "lambda function:%s",
            "LogGroup": "logs log-group:%s:*",
            "Queue": "sqs %s",
            "Rule": "events rule/%s",
            "Table": "dynamodb table/%s",
            "Topic": "sns %s",
        }
        if (kind := self.kind(logical_id)) not in forms:
            return TOPICS_KEY if kind == "Key" else self.name(logical_id)
        service, form = forms[kind].split()
        return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{form % self.name(logical_id)}"

    def resolved(self, value):
        match value:
            case {"Ref": name} if name.startswith("AWS::"):
                return {"AWS::Partition": "aws", "AWS::Region": REGION, "AWS::AccountId": ACCOUNT}[name]
            case {"Ref": name} if self.kind(name) == "Queue":
                return f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{self.name(name)}"
            case {"Ref": name} if self.kind(name) == "Topic":
                return self.arn(name)
            case {"Fn::GetAtt": [name, "Arn"]}:
                return self.arn(name)
            case {"Ref": name} | {"Fn::GetAtt": [name, "QueueName"]}:
                return self.name(name)
            case {"Fn::GetAtt": [_, "Time"]}:
                return DEPLOYED_AT
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self.resolved(parts))
            case dict():
                return {name: self.resolved(item) for name, item in value.items()}
            case list():
                return [self.resolved(item) for item in value]
        return value


def of_template(template, base):
    """`base` is the name of the module's function."""
    made, resources = _Template(template, base), []
    roles = {
        policy["Ref"]: made.name(logical_id)
        for logical_id, resource in made.resources.items()
        for policy in resource["Properties"].get("ManagedPolicyArns", [])
    }
    for logical_id, resource in made.resources.items():
        if "EventsDelivery" in logical_id:
            continue
        kind, given = made.kind(logical_id), made.resolved(resource["Properties"])
        name = given.pop("Name", made.name(logical_id))
        for field in {"PolicyDocument", "KeyPolicy"} & given.keys():
            given["Policy"] = given.pop(field)
        for field in ("Code", "ManagedPolicyArns", "PolicyName"):
            given.pop(field, None)
        if kind in ("Policy", "QueuePolicy", "TopicPolicy"):
            kind = kind.removesuffix("Policy") or "Role"
            name = re.split("[:/]", *given.pop(f"{kind}s"))[-1]
        elif logical_id in roles:
            kind, name = "Role", roles[logical_id]
        elif kind in ("Key", "EventSourceMapping", "Permission", "Subscription"):
            name = None
        if kind == "Permission":
            given["FunctionName"] = given["FunctionName"].rpartition(":")[2]
        resources += [("Target", name, target | {"Id": None}) for target in given.pop("Targets", [])]
        resources.append((kind, name, given))
    return set(_with_settings(resources))
