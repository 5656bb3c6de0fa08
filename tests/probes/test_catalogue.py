"""Every entry against botocore's model of its service, which also covers those that moto lacks."""

import re
from collections import defaultdict

import jmespath
import pytest
from botocore.validate import ParamValidator

from tests.probes.models import LOOKUPS, example, model_of
from tfstate_guard.catalogue.entry import map_templates
from tfstate_guard.catalogue.known import AREAS, CATALOGUE, how_known
from tfstate_guard.catalogue.template import fill
from tfstate_guard.probes.paging import tokens_of

each_lookup = pytest.mark.parametrize("lookup", LOOKUPS.values(), ids=LOOKUPS)
# Sent by the service, but not in its model. Each is one that the AWS provider's source tests for.
UNMODELLED_ERRORS = set(
    """
    AWS.SimpleQueueService.NonExistentQueue InvalidIpamPoolId.NotFound MetadataConfigurationNotFound
    NoSuchBucket NoSuchBucketPolicy NoSuchConfiguration NoSuchCORSConfiguration NoSuchLifecycleConfiguration
    NoSuchPublicAccessBlockConfiguration NoSuchWebsiteConfiguration OwnershipControlsNotFoundError
    ReplicationConfigurationNotFoundError ServerSideEncryptionConfigurationNotFoundError
    InvalidRouteTableID.NotFound ValidationError
    """.split()  # noqa: SIM905
)


def without_filters(path):
    return re.sub(r"\[\?[^]]*\]", "[]", path)


def fields_in(path):
    return set(re.findall(r"\[\?(\w+)", path))


def example_item(lookup):
    found = jmespath.search(without_filters(lookup.items), example(model_of(lookup).output_shape))
    item = found[0] if isinstance(found, list) else found
    if lookup.nested:
        member = jmespath.search(without_filters(lookup.nested), item)[0]
        assert fields_in(lookup.nested) <= member.keys()
        return item | member
    return item


@each_lookup
def test_the_call_and_its_reply_fit_the_model(lookup):
    model = model_of(lookup)

    def text(template):
        return "x" * 36 if "{" in template else template

    params = map_templates(lookup.params, text, lambda batch: [text(batch.template)] * batch.size)
    if model.input_shape:
        assert not ParamValidator().validate(params, model.input_shape).generate_report()
        for name, value in params.items():  # The validator leaves out upper bounds.
            size = len(value) if isinstance(value, list) else value if isinstance(value, int) else 0
            assert size <= model.input_shape.members[name].metadata.get("max", size)

    item = example_item(lookup)
    assert item is not None
    for path in [*lookup.match, *lookup.same]:
        assert jmespath.search(path, item).type_name in ("string", "integer", "long", "boolean")
    if lookup.status:
        assert jmespath.search(lookup.status, item) is not None
        assert lookup.dead
    if lookup.unsure:
        assert set(lookup.unsure) <= set(jmespath.search(lookup.status, item).enum)
    if lookup.created:
        assert jmespath.search(lookup.created, item).type_name in ("timestamp", "long")
    if lookup.doubt:
        found = jmespath.search(without_filters(lookup.doubt), example(model.output_shape))
        assert fields_in(lookup.doubt) <= found[0].keys()

    codes = {shape.error_code for shape in model.error_shapes} | UNMODELLED_ERRORS
    assert {entry.partition(": ")[0] for entry in lookup.not_found + lookup.found} <= codes


@each_lookup
def test_a_listing_is_read_to_its_end(lookup):
    model, tokens = model_of(lookup), tokens_of(lookup)
    reply = example(model.output_shape)
    for name, path in tokens.items():
        assert name in model.input_shape.members
        assert jmespath.search(path, reply) is not None
    if lookup.match and any(re.search("token|marker|position", name, re.IGNORECASE) for name in reply):
        assert tokens


def test_a_call_that_is_not_for_one_object_says_how_to_find_it():
    for name, lookup in LOOKUPS.items():
        found = jmespath.search(lookup.items, example(model_of(lookup).output_shape))
        assert lookup.match or not isinstance(found, list) or lookup.items.endswith("[?@]"), name


def test_entries_that_share_a_call_read_its_errors_alike():
    readings = defaultdict(set)
    for lookup in LOOKUPS.values():
        call = lookup.action, lookup.operation
        readings[call].add((lookup.not_found, lookup.found, lookup.next_page, lookup.one_page))
    assert {call for call, ways in readings.items() if len(ways) > 1} == set()


def test_every_template_can_be_filled():
    templates = [template for kind in CATALOGUE.values() for template in kind.import_ids]
    for lookup in LOOKUPS.values():
        fields = [lookup.params, lookup.match, lookup.same]
        map_templates(fields, templates.append, lambda batch: templates.append(batch.template))
    samples = ["a1", "arn:x:regional/y", "eipalloc-1", "https://host/123456789012/queue"]
    samples += ["arn:x:table/t", "arn:x:loadbalancer/app/b", "b--x-s3"]

    def filled(template, sample):
        try:
            return fill(template, dict.fromkeys(re.findall(r"[@\w.]+", template), sample))
        except KeyError:
            return "{"

    assert [t for t in templates if all("{" in filled(t, sample) for sample in samples)] == []


def test_no_type_is_entered_twice():
    assert sum(len(area.TYPES) for area in AREAS) == len(CATALOGUE)


def test_every_type_is_known_in_one_of_three_ways():
    assert all(kind.lookups or kind.kept for kind in CATALOGUE.values())
    known = how_known()
    assert [known[name] for name in ("aws_vpc", "aws_glue_catalog_table", "aws_default_vpc")] == [
        "probed",
        "parent",
        "kept",
    ]
