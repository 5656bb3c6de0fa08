"""States that Terraform never writes. `python -m tests.state.hostile NAME` puts one through all readers."""

import json
import resource
import sys

from hypothesis import strategies as st

from tests.support.builders import SECRET, instance, state
from tests.support.builders import resource as block
from tfstate_guard.ledger.entries import entries_of
from tfstate_guard.probes.imports import import_id
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Departure
from tfstate_guard.rules.verdict import judge
from tfstate_guard.settings import FUNCTION_MEMORY_MB
from tfstate_guard.state.dependencies import depended_on
from tfstate_guard.state.diff import diff, diff_states
from tfstate_guard.state.header import SERIAL_LIMIT, with_serial
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.merge import fitting, merge
from tfstate_guard.state.model import State
from tfstate_guard.state.read import read_details, read_state
from tfstate_guard.state.references import references_to
from tfstate_guard.state.snapshot import Version
from tfstate_guard.state.values import lost_values

# Many times what any case needs, and far less than a quadratic step would.
CPU_SECONDS = 60
MANY = 50_000
VPC = "vpc-0123456789abcdef0"
SOUND = [
    json.loads(
        state(
            block("aws_vpc", "main", instance(VPC, f"arn:aws:ec2:eu-west-1:123456789012:vpc/{VPC}")),
            block("aws_route", "out", {"index_key": "a", "attributes": {"id": "r", "route_table_id": VPC}}),
            block(
                "aws_iam_role", "app", instance("app"), instance("old", deposed="5c1e77a0"), module="module.a"
            ),
            block("random_string", "db", instance("made-up")),
            block("acme_hook", "url", instance(f"https://ci:{SECRET}@acme.example")),
        )
    ),
    {
        "version": 3,
        "serial": 3,
        "lineage": "lineage-1",
        "modules": [
            {
                "path": ["root", "a"],
                "resources": {
                    "aws_vpc.main.0": {
                        "type": "aws_vpc",
                        "primary": {"id": VPC, "attributes": {"id": VPC, "password": SECRET}},
                        "deposed": [{"id": "vpc-2"}],
                    }
                },
            }
        ],
    },
]

_odd_values = st.recursive(
    st.sampled_from(
        [None, True, -1, 2**63, 2**64, 10**400, 1.5, "", "\ud800", "\0" * 5000, "managed", "arn:"]
    )
    | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "x"]), inner),
    max_leaves=4,
)


def _slots(value):
    if isinstance(value, dict | list):
        for name in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, name
            yield from _slots(value[name])


@st.composite
def mutants(draw):
    """A sound state, with a few parts dropped, doubled, nested or replaced."""
    document = json.loads(json.dumps(draw(st.sampled_from(SOUND))))
    for _ in range(draw(st.integers(1, 3))):
        holder, name = draw(st.sampled_from(list(_slots(document))))
        match draw(st.sampled_from(["drop", "double", "nest", "replace", "replace"])):
            case "drop":
                del holder[name]
            case "double" if isinstance(holder, list):
                holder.append(json.loads(json.dumps(holder[name])))
            case "nest":
                holder[name] = "<nest>"
            case _:
                holder[name] = draw(_odd_values)
    depth = draw(st.sampled_from([60, 900, 20_000]))
    return json.dumps(document).replace('"<nest>"', "[" * depth + "]" * depth).encode()


def through_every_reader(old_data, new_data):
    """Returns all that could be shown to a person, starting with the verdict's reason."""
    old, new = read_state(old_data), read_state(new_data)
    if not (isinstance(old, State) and isinstance(new, State)):
        return [judge(Change(old, new), Evidence()).reason]
    step = diff(old.objects, new.objects)
    assert diff_states(old, read_state(new_data, old)) == step
    assert len(old.objects) - len(step.departed) >= len(new.objects) - len(step.arrived)
    departed = [Departure(target, Version("old", 0)) for target in locate(old, step.departed)]
    values = lost_values(old, new, step)
    shown = [judge(Change(old, new, departed, step.arrived, values=values), Evidence()).reason, repr(values)]
    shown += (f"{entry} {terms}" for entry, terms in entries_of(old.objects, None).items())
    shown += depended_on(step.departed, new)
    shown += (repr(departure.target) for departure in departed)
    shown += (reference.path for reference in references_to(step.departed, old, new))
    blocks, details = ImportBlocks(new.objects), read_details(old)
    shown += (blocks.block(o, import_id(o, details[o.position])) or "" for o in step.departed)
    restored = read_state(b"".join(with_serial(old_data, SERIAL_LIMIT)))
    assert (restored.serial, restored.objects) == (SERIAL_LIMIT, old.objects)
    if old.format == new.format == 4:
        lost = fitting(step.departed, new.objects)
        assert len(read_state(merge(new, [(old, lost)])).objects) == len(new.objects) + len(lost)
    return shown


def _of(instances, **fields):
    return json.dumps(SOUND[0] | {"resources": [block("aws_vpc", "a", *instances, **fields)]}).encode()


def _with_text(text):
    return _of(["<text>"]).replace(b'"<text>"', text)


def _namesakes(first_account):
    accounts = range(first_account, first_account + MANY)
    return _of(instance("app", f"arn:aws:ec2:eu-west-1:{a:012}:vpc/app", index_key=a) for a in accounts)


def _serials():
    many = [{"serial": n} for n in range(MANY)]
    return json.dumps({"before": many, **SOUND[0], "after": many}).encode()


def _referring():
    vpcs = [instance(f"vpc-{n:017x}", index_key=n) for n in range(MANY)]
    subnets = [{"index_key": n, "attributes": {"id": str(n), "vpc": f"vpc-{n:017x}"}} for n in range(MANY)]
    holders = block("aws_subnet", "a", *subnets)
    return state(block("aws_vpc", "a", *vpcs), holders), state(holders, serial=4)


def _with_secrets(secret, id, count=MANY):
    passwords = ({"index_key": n, "attributes": {"result": secret(n)}} for n in range(count))
    hooks = (instance(id(n), index_key=n) for n in range(count))
    return state(block("random_password", "a", *passwords), block("acme_hook", "a", *hooks)), EMPTY


def _marking(value, times):
    marks = [[{"type": "get_attr", "value": "a"}]] * times
    return _of([{"attributes": {"id": VPC, "a": value}, "sensitive_attributes": marks}]), EMPTY


EMPTY = state(serial=4)
# Each with its two versions, and words of the reason that it must get.
LARGE = {
    "nested": (lambda: (_with_text(b'{"attributes":' * 10**6 + b"1" + b"}" * 10**6), EMPTY), "too deeply"),
    "a huge key": (lambda: (_of([instance(VPC, index_key="k" * 5 * 10**7)]), EMPTY), "removing 1 object"),
    "a huge module": (lambda: (_of([{"index_key": 0}] * MANY, module="m" * 10**6), EMPTY), "addresses"),
    "tiny objects": (lambda: (_with_text(b"{}," * 10**7 + b"{}"), EMPTY), "500,000 objects"),
    "200 MB of them": (lambda: (_with_text(b"{}," * 66 * 10**6 + b"{}"), EMPTY), "12,000,000 values"),
    "one address": (
        lambda: (_of([instance(VPC)] * MANY), _of([instance("vpc-2")] * MANY)),
        "at the same time",
    ),
    "one id in many accounts": (lambda: (_namesakes(0), _namesakes(MANY)), "at the same time"),
    "many fields called serial": (lambda: (_serials(), EMPTY), "removing 6 objects"),
    "every survivor dangles": (_referring, "removed 50000 objects"),
    "a password in every id": (
        lambda: _with_secrets("password-{:06}".format, "a/password-{:06}".format),
        "usually takes several writes",
    ),
    "secrets that nearly match everywhere": (
        lambda: _with_secrets(lambda n: "a" * (n + 8) + "b", lambda n: "a" * 2000 + str(n), 500),
        "usually takes several writes",
    ),
    "very many secrets": (lambda: _marking([f"secret-{n}" for n in range(200_000)], 1), "removing 1 object"),
    "one secret marked many times": (
        lambda: _marking(json.dumps([*range(10**5)]), MANY),
        "removing 1 object",
    ),
}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (FUNCTION_MEMORY_MB * 2**20,) * 2)
    print(through_every_reader(*LARGE[sys.argv[1]][0]())[0])
