"""A link from the S3 console names a state as well as its address does."""

import pytest
from typer.main import get_command

from tests.support.cli import data, refusal
from tests.support.world import unprobeable
from tfstate_guard_cli.common.address import from_link
from tfstate_guard_cli.main import _ADDRESSES, app

CONSOLE = "https://eu-west-1.console.aws.amazon.com/s3"


@pytest.mark.parametrize(
    ("link", "address"),
    [
        (
            f"{CONSOLE}/object/acme?region=eu-west-1&bucketType=general&prefix=env%3A/a+b/x%2B",
            "acme/env:/a b/x+",
        ),
        (f"{CONSOLE}/object/acme?prefix=a.tfstate&versionId=3sL4.kq#", "acme/a.tfstate?versionId=3sL4.kq"),
        ("https://s3.console.aws.amazon.com/s3/object/a.b/prod/a.tfstate?tab=overview", "a.b/prod/a.tfstate"),
        (f"{CONSOLE}/buckets/acme?region=eu-west-1&prefix=prod/&showversions=false", "acme/prod/"),
        (f"{CONSOLE}/buckets/acme?tab=objects", "acme"),
        ("https://console.amazonaws-us-gov.com/s3/buckets/acme/prod/", "acme/prod/"),
        ("https://acme.s3.eu-west-1.amazonaws.com/env%3A/a+b?versionId=1", "acme/env:/a b?versionId=1"),
        ("https://s3-state.s3.amazonaws.com/a", "s3-state/a"),
        ("https://s3.eu-west-1.amazonaws.com/a.b/prod/a", "a.b/prod/a"),
    ],
)
def test_a_link_gives_its_address(link, address):
    assert from_link(link) == f"s3://{address}"


@pytest.mark.parametrize(
    "text",
    ["s3://acme/a+b%20", "https://acme.s3.amazonaws.com.example.com/a", f"{CONSOLE}/home", "old.tfstate"],
)
def test_other_text_stays_as_it_is(text):
    assert from_link(text) == text


def test_commands_take_it(world):
    key = world.tracking(unprobeable(2), "env:/a b/app.tfstate")
    link = f"{CONSOLE}/object/{world.bucket}?region=us-east-1&prefix=env%3A/a+b/app.tfstate"
    for command in ("history", "status", "audit"):
        assert data(command, link) == data(command, key.address)
    assert data("diff", f"{link}&versionId={key.written[0]}", link)["after"] == {"objects": 2}
    assert "is not the address of a state" in refusal("history", f"{CONSOLE}/home")


def test_every_argument_that_is_an_address_takes_one():
    arguments = (each for command in get_command(app).commands.values() for each in command.params)
    assert {each.name for each in arguments if "s3://" in (each.metavar or "")} <= set(_ADDRESSES)
