"""Which identifiers give a secret away, and the harmless ones that look most like them."""

import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import builders
from tests.support.world import SECRET, Sensitive, generated, marks, state, thing, vm
from tfstate_guard.ledger.entries import entry_of
from tfstate_guard.probes.imports import import_id
from tfstate_guard.state.read import read_details, read_state
from tfstate_guard.state.secrets import Values

ODD = 'p@ss w/rd+"&é?>~9'
VPC = "vpc-0123456789abcdef0"


def is_shown(id, *others, **outputs):
    """In an alert, an import block and the index alike."""
    found = read_state(state([vm("a", id), *others], 1, **outputs))
    first = found.objects[0]
    [shown] = {first.shown_id, import_id(first, read_details(found)[0]), entry_of(first).id}
    return shown == id


def marked(kind="acme_login", **attributes):
    return thing(kind, "b", {"id": "b"} | attributes, sensitive_attributes=marks(*attributes))


def parameter(name, value, kind="String"):
    attributes = {"id": name, "name": name, "type": kind, "value": value}
    return thing("aws_ssm_parameter", "p", attributes, sensitive_attributes=marks("value"))


def made(kind, result):
    return thing(kind, "r", {"id": "none", "result": result})


ENCODINGS = {
    "plain": str,
    "upper case": str.upper,
    "a path": quote,
    "every character": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "a query": quote_plus,
    "twice": lambda text: quote(quote_plus(text)),
    "JSON": json.dumps,
    "hex": lambda text: text.encode().hex(),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64 after a user": lambda text: base64.b64encode(f"bob:{text}!".encode()).decode(),
    "base64 for URLs": lambda text: base64.urlsafe_b64encode(f"a:{text}".encode()).decode(),
    "base64 in a query": lambda text: quote_plus(base64.b64encode(text.encode())),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_secret_is_found_however_it_is_encoded(encode):
    id = f"hooks/{encode(ODD)}/1"
    own = thing("acme_hook", "a", {"id": id, "key": ODD}, sensitive_attributes=marks("key"))
    assert read_state(state([own], 1)).objects[0].shown_id is None
    assert not is_shown(id, generated(ODD))
    assert not is_shown(id, token=Sensitive(ODD))
    assert is_shown(f"hooks/{encode(ODD.replace('w', 'x'))}/1", generated(ODD))


@pytest.mark.parametrize(
    ("id", "other", "shown"),
    [
        (f"a/{SECRET}", made("random_password", SECRET), False),
        ("a/x7Kq2p", made("random_password", "x7Kq2p"), False),
        ("a/bx7Kq2p", made("random_password", "x7Kq2p"), True),
        ("app-1", made("random_password", "1"), True),
        (f"a/{SECRET}", made("random_string", SECRET), False),
        ("a/k3j4h5g6f7d8s9a0", made("random_string", "k3j4h5g6f7d8s9a0"), False),
        ("logs-k3j4h5g6", made("random_string", "k3j4h5g6"), True),
        ("a/correcthorse", marked(password="correcthorse"), False),
        ("correcthorse", marked(password="correcthorse\n"), False),
        ("a/token-1a2b3c4d", marked(password="token-1a2b3c4d"), False),
        ("a/my-secret-pass-1", marked(password="my-secret-pass-1"), False),
        ("a/83620194", marked(pin=83620194), False),
        ("users/admin", marked(username="admin"), True),
        ("a/1/true", marked(count=1, on=True, text="true"), True),
        ("app-production", marked(stage="production"), True),
        ("eu-west-1:123456789012:a", marked(region="eu-west-1", account="123456789012"), True),
        ("zones/europe-west4-a/a", marked(zone="europe-west4-a"), True),
        (f"a/{SECRET}", marked(url=f"postgres://app:{SECRET}@db/app"), False),
        (f"a/{SECRET}", marked(login=json.dumps({"username": "app-owner", "password": SECRET})), False),
        ("a/app-owner", marked(login=json.dumps({"username": "app-owner", "password": SECRET})), True),
        (VPC, parameter("/network", VPC, "SecureString"), True),
        ("acme-logs-7", parameter("/logs", "acme-logs-7"), True),
        ("a/Acme-Logs", parameter("/logs/bucket", "Acme-Logs"), True),
        ("acme-logs-7", parameter("/logs", "acme-logs-7", "SecureString"), False),
        ("open-sesame", parameter("/db/password", "open-sesame"), False),
        (f"a/{SECRET}", parameter("/logs", SECRET), False),
        ("app-blue", parameter("/colour/blue", "blue"), True),
    ],
)
def test_another_objects_value_hides_an_id_only_if_it_can_be_a_secret(id, other, shown):
    assert is_shown(id, other) is shown


@pytest.mark.parametrize(
    ("id", "value", "shown"),
    [
        ("open-sesame", "open-sesame", False),
        ("a/db", "db", True),
        (VPC, VPC, True),
        ("a/Main-Orders", {"db": {"name": "Main-Orders", "password": SECRET}}, True),
        ("main-orders", {"databases": ["main-orders"], "password": SECRET}, True),
        (f"a/{SECRET}", {"db": {"name": "Main-Orders", "password": SECRET}}, False),
        ("open-sesame", {"password": "open-sesame"}, False),
        ("open-sesame", {"secret_id": "open-sesame"}, False),
        ("a/open-sesame", ["open-sesame"], False),
        (SECRET, {"value": SECRET}, False),
    ],
)
def test_a_sensitive_output_hides_its_secrets_and_not_its_names(id, value, shown):
    assert is_shown(id, out=Sensitive(value)) is shown
    assert is_shown(id, out=value)


@pytest.mark.parametrize(
    ("id", "shown"),
    [
        ("https://user:pw@host", False),
        ("a|redis://:1234@host:6379/0", False),
        ("amqp://user:a/b@host", False),
        (quote("https://user:pw@host", safe=""), False),
        ("https://ghp_0123456789abcdef@host/repo", False),
        ("https://host/hook?a=1&access_token=x", False),
        ("Server=db;Password=x", False),
        ("https://host:8443/users/a@b.example", True),
        ("oci://host:5000/image@sha256:ab", True),
        ("https://[::1]:8443/a@b", True),
        ("ssh://git@host:22/repo", True),
        ("abfss://a-long-container-name@account.example/a", True),
        ("project/roles/viewer/user:a@b.example", True),
        ("https://host/secrets/token?version=2", True),
    ],
)
def test_a_urls_credentials_need_no_mark(id, shown):
    assert is_shown(id) is shown


def test_an_arn_and_an_import_id_can_show_what_the_id_does_not():
    role = thing("aws_iam_role", "a", {"id": "r", "name": "r", "arn": f"arn:aws:iam::1:role/{SECRET}/r"})
    file = thing("aws_s3_object", "a", {"id": "k", "key": "k", "bucket": SECRET})
    found = read_state(state([role, file, generated()], 1))
    entries = [(entry.id, entry.arn, entry.hidden) for entry in map(entry_of, found.objects[:2])]
    assert entries == [("r", None, True), ("k", None, True)]
    assert list(map(import_id, found.objects, read_details(found))) == ["r", None, None]


def test_a_parameter_keeps_a_name_that_has_its_value_by_chance():
    assert read_state(state([parameter("/prod/stage", "prod")], 1)).objects[0].shown_id == "/prod/stage"


def test_a_common_name_that_is_marked_hides_only_that_id():
    user = thing("acme_user", "a", {"id": "admin", "name": "admin"}, sensitive_attributes=marks("name"))
    assert (is_shown("admin", user), is_shown("admin-tools", user)) == (False, True)


@pytest.mark.parametrize(("marked", "shown"), [(["password"], None), ([], f"a/{builders.SECRET}")])
def test_a_data_sources_marks_count(marked, shown):
    source = builders.instance("s", sensitive_attributes=marks(*marked))
    data = builders.state(
        builders.resource("vault_secret", "a", source, mode="data"),
        builders.resource("acme_hook", "a", builders.instance(f"a/{builders.SECRET}")),
    )
    assert [found.shown_id for found in read_state(data).objects] == [shown]


def test_an_old_format_has_secrets_too():
    resources = {
        f"acme_hook.{name}": {"type": "acme_hook", "primary": {"id": f"a/{name}"}}
        for name in ("generated-one", "an-output-one", "harmless-one")
    }
    made = {"type": "random_password", "primary": {"id": "none", "attributes": {"result": "generated-one"}}}
    outputs = {"a": {"sensitive": True, "value": "an-output-one"}, "b": {"value": "harmless-one"}}
    module = {"path": ["root"], "outputs": outputs, "resources": resources | {"random_password.a": made}}
    found = read_state(json.dumps({"version": 3, "modules": [module]}).encode())
    assert [each.shown_id for each in found.objects] == [None, None, "a/harmless-one", None]


def test_a_chunk_that_is_taken_over_gets_the_secrets_of_its_new_state():
    things = [vm("a", f"a/{SECRET}")]
    plain = read_state(state(things, 1))
    secret = read_state(state(things, 2, token=Sensitive(SECRET)), plain)
    assert secret.chunks[0].origin is plain.chunks[0].origin
    assert [each.objects[0].shown_id for each in (plain, secret)] == [f"a/{SECRET}", None]


def test_hundreds_of_sensitive_names_hide_no_other_id():
    named = [
        thing(
            "acme_user", f"u{n}", {"id": f"name{n}", "name": f"name{n}"}, sensitive_attributes=marks("name")
        )
        for n in range(300)
    ]
    assert (is_shown("a/name299", *named), is_shown("a/name300", *named)) == (False, True)


@given(st.lists(st.text("xy", min_size=8, max_size=11), max_size=12), st.text("xy", max_size=16))
def test_values_that_start_alike_are_all_found_in_whatever_order_they_come(secrets, text):
    values = Values()
    for secret in secrets:
        values.add([secret])
    assert values.shown_by(text) == any(secret in text for secret in secrets)
    assert all(values.shown_by(text + secret + text) for secret in secrets)
