"""Objects that are several items of a reply, or a part of one."""

import json
from collections.abc import Iterable
from ipaddress import ip_network
from typing import Any

from tfstate_guard.catalogue.attributes import listed
from tfstate_guard.catalogue.entry import Check, Values

_PROTOCOLS = {"all": "-1", "icmp": "1", "tcp": "6", "udp": "17", "icmpv6": "58"}
_WITH_PORTS = ("1", "6", "17", "58")


def _protocol(name: str) -> str:
    return _PROTOCOLS.get(name.lower(), name.lower())


def members(**fields: tuple[str, str]) -> Check:
    """Each attribute lists names, which a reply has in a list and under a key. A destroy removes them all."""

    def decide(pages: list[Any], values: Values) -> bool | None:
        outcomes = set()
        for attribute, (items, key) in fields.items():
            present = {item[key].lower() for page in pages for item in page[items]}
            outcomes |= {name.lower() in present for name in listed(values, attribute)}
        return _unanimous(outcomes)

    return Check(decide, tuple(f"{attribute}.*" for attribute in fields))


def _unanimous(outcomes: set[bool]) -> bool | None:
    return outcomes.pop() if len(outcomes) == 1 else None


def _has_providers(clusters: list[Any], values: Values) -> bool | None:
    present = clusters[0].get("capacityProviders", ())
    return _unanimous({name in present for name in listed(values, "capacity_providers")})


def _has_grantees(permissions: list[Any], values: Values) -> bool | None:
    present = {permission["user"]["id"] for permission in permissions}
    return _unanimous({id in present for id in (*listed(values, "user_ids"), *listed(values, "group_ids"))})


def _has_all_statements(policies: list[str], values: Values) -> bool | None:
    """A destroy empties a bus's policy, but a permission that is added afterwards starts it anew."""
    wanted, present = ({s["Sid"] for s in _statements(text)} for text in (values["policy"], policies[0]))
    return _unanimous({sid in present for sid in wanted})


def _is_signing(statuses: list[Any], values: Values) -> bool | None:
    """A destroy turns signing off, which shows nothing if the state had it off."""
    outcomes = {"SIGNING": True, "NOT_SIGNING": False, "DELETING": False}
    return outcomes.get(statuses[0]["ServeSignature"]) if values["signing_status"] == "SIGNING" else None


def _has_statement(policies: list[str], values: Values) -> bool:
    return values["statement_id"] in [statement.get("Sid") for statement in _statements(policies[0])]


def _statements(policy: str) -> list[dict[str, Any]]:
    statements = json.loads(policy)["Statement"]
    return statements if isinstance(statements, list) else [statements]


def _is_custom(topics: list[Any], _: Values) -> bool:
    """A topic can't be without a policy, so a destroy puts back one like a new topic's."""
    policy = topics[0]["Policy"]
    statements = _statements(policy)
    if json.loads(policy).get("Id") != "__default_policy_ID" or len(statements) > 1:
        return True
    # People copy the default's Id. Its one statement is for anyone of the topic's own account.
    conditions = statements[0].get("Condition", {}).get("StringEquals", {})
    anyone = statements[0].get("Principal") in ("*", {"AWS": "*"})
    return not (anyone and {"aws:sourceowner", "aws:sourceaccount"} & set(map(str.lower, conditions)))


def _has_sources(rules: list[Any], values: Values) -> bool | None:
    """AWS keeps one rule for each source, and doesn't say which were made together."""
    group = values.get("source_security_group_id", "").rpartition("/")[2]
    wanted = _networks([*listed(values, "cidr_blocks"), *listed(values, "ipv6_cidr_blocks")])
    wanted |= {*listed(values, "prefix_list_ids"), group} - {""}
    wanted |= {values["security_group_id"]} if values.get("self") == "true" else set()
    if not wanted or (group and not group.startswith("sg-")):
        return None
    protocol = _protocol(values["protocol"])
    ports = [values.get("from_port", "0"), values.get("to_port", "0")]
    alike = {
        _source(rule): rule
        for rule in rules
        if rule["IsEgress"] == (values["type"] == "egress")
        and _protocol(rule["IpProtocol"]) == protocol
        and (protocol not in _WITH_PORTS or [str(rule["FromPort"]), str(rule["ToPort"])] == ports)
    }
    if not wanted <= alike.keys():
        return False
    # A successor can have these sources too: among others, under another description, or with tags.
    described = values.get("description", "")
    own = {
        s for s, rule in alike.items() if rule.get("Description", "") == described and not rule.get("Tags")
    }
    return own == wanted or None


def _has_protocol(entries: list[Any], values: Values) -> bool | None:
    protocol = _protocol(values["protocol"])
    return _protocol(entries[0]["Protocol"]) == protocol if protocol.lstrip("-").isdigit() else None


def _source(rule: dict[str, Any]) -> str:
    if block := rule.get("CidrIpv4") or rule.get("CidrIpv6"):
        return _networks([block]).pop()
    return str(rule.get("PrefixListId") or rule["ReferencedGroupInfo"]["GroupId"])


def _networks(blocks: Iterable[str]) -> set[str]:
    return {str(ip_network(block, strict=False)) for block in blocks}


STATEMENT = Check(_has_statement, ("statement_id",))
PROTOCOL = Check(_has_protocol, ("protocol",))
# A destroy can't remove a certificate that is also the listener's default.
NOT_DEFAULT = Check(lambda certificates, _: None if any(c.get("IsDefault") for c in certificates) else True)
# Nor a subscription that is pending. The provider lets that pass.
CONFIRMED = Check(lambda subscriptions, _: subscriptions[0]["PendingConfirmation"] == "false" or None)
ALL_STATEMENTS = Check(_has_all_statements, ("policy",))
CAPACITY_PROVIDERS = Check(_has_providers, ("capacity_providers.*",))
GRANTEES = Check(_has_grantees, ("user_ids.*", "group_ids.*"))
SIGNING = Check(_is_signing, ("signing_status",))
CUSTOM_TOPIC_POLICY = Check(_is_custom)
RULE_SOURCES = Check(
    _has_sources,
    (
        *("type", "protocol", "from_port", "to_port", "description", "self", "source_security_group_id"),
        *("cidr_blocks.*", "ipv6_cidr_blocks.*", "prefix_list_ids.*"),
    ),
)
