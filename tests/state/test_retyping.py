"""One object under a new type, beside the children, siblings and namesakes that look most like it."""

import pytest

from tests.support.world import state, thing
from tfstate_guard.state.diff import diff_states, lacking
from tfstate_guard.state.read import read_state
from tfstate_guard.state.retyping import retyped

HEX, UUID = "aa958db7345246cd945699ff77e47e90", "189f4003-4be7-a199-f1fa-9891668ee3ab"
ARM = f"/subscriptions/{UUID}/resourceGroups/app/providers/Microsoft.Network/virtualNetworks/app/subnets/app"
URL, TOPIC = "https://sqs.us-east-1.amazonaws.com/123456789012/jobs", "projects/shop/topics/jobs"
PCX = "pcx-0a1b2c3d"
ARN = "arn:aws:kinesisanalytics:us-east-1:123456789012:application/app"


def one(kind, id, at="a", /, **attributes):
    return thing(kind, at, {"id": id, **attributes})


def pair(old, new, id, **attributes):
    return one(old, id, **attributes), one(new, id, **attributes)


def read(*things):
    return read_state(state(things, 1))


RENAMED = {
    "hex": (one("cloudflare_record", HEX, name="www"), one("cloudflare_dns_record", HEX, "b", name="www.a")),
    "a UUID": pair("cloudflare_tunnel", "cloudflare_zero_trust_tunnel_cloudflared", UUID, name="edge"),
    "no word in common": pair(
        "cloudflare_teams_rule", "cloudflare_zero_trust_gateway_policy", UUID, name="n"
    ),
    "a longer name": pair("okta_idp", "okta_idp_oidc", "0oa1b2c3d4e5f6g7h8i9", name="Staff"),
    "a long number": pair("datadog_monitor", "datadog_monitor_json", "148203377"),
    "two numbers": pair("newrelic_alert_condition", "newrelic_nrql_alert_condition", "4411:39200417"),
    "a small number and a name": pair("gitlab_label", "gitlab_project_label", "42", name="bug"),
    "capitals": pair("pagerduty_rule", "pagerduty_event_rule", "PX4T9QA"),
    "base 62": pair("fastly_service_v1", "fastly_service_vcl", "SU1Z0isxPaozGVKXdv0eY", name="shop"),
    "a path": pair("azurerm_subnet", "azurerm_network_subnet", ARM, name="app", resource_group_name="app"),
    "an ARN": (
        one("aws_kinesis_application", "app", arn=ARN),
        one("aws_kinesis_analytics_application", ARN, arn=ARN),
    ),
    "a respelling": pair("cloudflare_worker_script", "cloudflare_workers_script", "edge", name="edge"),
}
OTHERS = {
    "a bucket's policy": pair(
        "aws_s3_bucket", "aws_s3_bucket_policy", "shop-3f9a1c2e", bucket="shop-3f9a1c2e"
    ),
    "a queue's policy": (one("aws_sqs_queue", URL, url=URL), one("aws_sqs_queue_policy", URL, queue_url=URL)),
    "an accepter": (
        one("aws_vpc_peering_connection", PCX, vpc_id="vpc-1", peer_vpc_id="vpc-2"),
        one(
            "aws_vpc_peering_connection_accepter",
            PCX,
            vpc_id="vpc-1",
            peer_vpc_id="vpc-2",
            vpc_peering_connection_id=PCX,
        ),
    ),
    "settings": (one("cloudflare_zone", HEX), one("cloudflare_zone_settings_override", HEX, zone_id=HEX)),
    "a child of another name": (one("cloudflare_zone", HEX), one("cloudflare_total_tls", HEX, zone_id=HEX)),
    "an association": (
        one("azurerm_subnet", ARM, name="app"),
        one("azurerm_subnet_route_table_association", ARM, subnet_id=ARM),
    ),
    "two associations": pair(
        "azurerm_subnet_route_table_association", "azurerm_subnet_nat_gateway_association", ARM, subnet_id=ARM
    ),
    "a child that names its parent": (
        one("google_pubsub_topic", TOPIC, name="jobs", project="shop"),
        one("google_pubsub_topic_iam_policy", TOPIC, topic="jobs", project="shop"),
    ),
    "a small number": (one("netbox_site", "7", name="ams"), one("netbox_rack", "7", name="r1")),
    "a name": pair("github_repository", "github_team", "shop", name="shop"),
    "a name with a random end": pair("vault_policy", "vault_mount", "shop-3f9a1c2e", name="shop-3f9a1c2e"),
    "a name in a block": pair(
        "kubernetes_service", "kubernetes_secret", "n/shop-3f9a1c2e", metadata=[{"name": "shop-3f9a1c2e"}]
    ),
    "an account's settings": pair("aws_one_setting", "aws_other_switch", "123456789012"),
    "another provider": pair("cloudflare_record", "dnsimple_record", HEX, name="www"),
    "another id": (one("cloudflare_record", HEX), one("cloudflare_dns_record", HEX[::-1])),
    "state-only": pair("random_uuid", "random_uuid4", UUID),
}
UNCLEAR = {
    "a plain name": pair("snowflake_role", "snowflake_account_role", "analyst", name="analyst"),
    "a longer name, and no more": pair("vendor_app", "vendor_app_registration", UUID),
    "siblings of like names": pair(
        "cloudflare_tiered_cache", "cloudflare_regional_tiered_cache", HEX, zone_id=HEX
    ),
}


@pytest.mark.parametrize(("was", "now"), RENAMED.values(), ids=RENAMED)
def test_a_change_of_type_is_a_move(was, now):
    for old, new in ((read(was), read(now)), (read(now), read(was))):
        change = diff_states(old, new)
        assert (change.departed, change.arrived, change.moved) == ([], [], [(*old.objects, *new.objects)])


@pytest.mark.parametrize(("was", "now"), RENAMED.values(), ids=RENAMED)
def test_it_may_be_imported_before_it_is_forgotten(was, now):
    assert diff_states(read(was, now), read(now)).departed == []


@pytest.mark.parametrize(("one", "other"), OTHERS.values(), ids=OTHERS)
def test_a_look_alike_that_stays_or_arrives_hides_no_loss_and_bars_no_return(one, other):
    for lost, rest in ((one, other), (other, one)):
        for old in (read(lost), read(lost, rest)):
            assert diff_states(old, read(rest)).departed == old.objects[:1]
            assert retyped(old.objects[:1], old, read(rest)).perhaps == {}


@pytest.mark.parametrize(("was", "now"), UNCLEAR.values(), ids=UNCLEAR)
def test_in_doubt_it_is_lost_but_must_not_go_back(was, now):
    old, new = read(was), read(now)
    assert lacking(old.objects, old, new) == list(retyped(old.objects, old, new).perhaps) == old.objects


def test_a_parent_and_its_child_change_types_together():
    def tunnel(kind):
        return one(kind, UUID, name="edge"), one(f"{kind}_config", UUID, tunnel_id=UUID, account_id=HEX)

    old, new = read(*tunnel("cloudflare_tunnel")), tunnel("cloudflare_zero_trust_tunnel_cloudflared")
    assert [now.position for _, now in diff_states(old, read(*new)).moved] == [0, 1]
    assert diff_states(old, read(new[1])).departed == old.objects[:1]
    assert diff_states(old, read(new[0])).departed == old.objects[1:]


def test_thousands_of_namesakes_pair_one_to_one():
    old, new = (
        read(*(one(kind, "app", f"n{n}") for n in range(count)))
        for kind, count in (("vendor_app", 5000), ("vendor_app_v2", 4999))
    )
    change = diff_states(old, new)
    assert (len(change.departed), len(change.moved)) == (1, 4999)
