"""Every `tfstate-guard` command in the docs, run as printed but for its bucket, ids, versions and hosts."""

import re
import shlex

import pytest
from typer.main import get_command

from tests.docs.pages import PAGES, read
from tests.run.configuration import Configuration
from tests.support.cli import cli, run
from tests.support.world import at, marks, state, thing, unprobeable
from tfstate_guard_cli.main import app

# These never end, take minutes or need a stack. tests/cli and tests/e2e run them to the end.
ONLY_PARSED = re.compile(r"tfstate-guard (demo|sandbox|remove|doctor .*--drill)")
PAGER = "https://127.0.0.1/sns"
NEEDS_TOOLS = re.compile(r"tfstate-guard (fix|run|expect|module)\b")


def printed():
    """Each line that has one, but no mere mention of a name, and no pattern with a placeholder."""
    for text in map(read, PAGES):
        blocks = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL))
        yield from re.findall(r"^(?:\$ )?((?:.* \| )?tfstate-guard .*?)(?: +#.*)?$", blocks, re.MULTILINE)
        yield from re.findall(r"^    (tfstate-guard .*)", text, re.MULTILINE)
        inline = re.findall(r"`(tfstate-guard [a-z-]+ [^`;]*)[`;]", text)
        yield from (each for each in inline if not re.search(r"BUCKET|-- (terraform|tofu)$", each))


COMMANDS = sorted(set(printed()))


def test_every_name_that_is_mentioned_is_a_command():
    mentioned = {name for page in PAGES for name in re.findall(r"`tfstate-guard ([a-z][\w-]*)", read(page))}
    assert (mentioned - set(get_command(app).commands), len(COMMANDS) > 40) == (set(), True)


@pytest.mark.parametrize("line", [*filter(ONLY_PARSED.search, COMMANDS)])
def test_it_is_understood(line):
    name, *words = shlex.split(line)[1:]
    assert get_command(app).commands[name].make_context(name, words).args == []


def prod(app_role, password="first", serial=5):
    """With every address that the docs name."""
    database = thing(
        "aws_db_instance", "main", {"id": "db", "password": password}, sensitive_attributes=marks("password")
    )
    things = [
        *([app_role] if app_role else []),
        thing("aws_vpc", "main", {"id": "vpc-6b0013f2768d85899"}),
        thing("aws_subnet", "private", {"id": "subnet-a"}, index_key="a"),
        database,
        *(thing("google_project", name, {"id": name}) for name in ("db", "legacy")),
    ]
    in_module = rb'"module": "module.\1", "type": "google_project", "name": "\1"'
    return re.sub(rb'"type": "google_project",\s+"name": "(\w+)"', in_module, state(things, serial))


def set_the_scene(world, line, folder):
    """Three hours ago all was well. Then came the trouble that the command is for. Returns the stand-ins."""
    role, duplicate = world.roles("app", "duplicate")
    world.later(-3 * 3600)
    key, others = world.key("prod.tfstate"), [world.key(f"{name}/a.tfstate") for name in ("prod", "retired")]
    key.run(prod(role))
    for other in others:
        other.run(state(unprobeable(1, other.name[:4]), 1, other.name))
    world.later(3 * 3600)
    world.sweep()
    others[0].delete()
    others[0].look()
    if "--deleted" in line:
        others[1].delete()
    if "--errored" in line:
        world.key("prod.tfstate.tfstate-guard-errored").save(prod(role, "second", 6))
    elif re.search("--duplicates|--originals", line):
        key.run(prod(at("app", duplicate), serial=6))
    elif re.search(r"undo|release|--only aws_vpc", line):
        key.delete()
    else:
        key.run(prod(None, "", 6))
    if "--only aws_vpc" in line:
        world.configure(mode="alert")
    (folder / "terraform.tfstate").write_bytes(prod(role))
    (folder / "guard.toml").write_text('partial_loss = "hold"')
    alert = next(iter(key.look()), {"id": ""})
    if "unsubscribe" in line:
        run("subscribe", f"s3://{world.bucket}", PAGER, "--yes")
    return {
        "acme-state": world.bucket,
        "9f2c41d07be3a655": alert["id"],
        "3HL4kqtJ": key.written[0],
        "app/terraform.tfstate": key.name,
        "$STATE": key.address,
        "https://pager.example.com/sns": PAGER,
    }


def as_typed(line, stand_ins):
    for sample, real in stand_ins.items():
        line = line.replace(sample, real)
    return line


_PLAIN = [line for line in COMMANDS if not (ONLY_PARSED.search(line) or NEEDS_TOOLS.search(line))]


@pytest.mark.release
@pytest.mark.parametrize("line", [line for line in _PLAIN if " deploy " not in line])
def test_it_runs(world, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answer = cli(*shlex.split(as_typed(line, set_the_scene(world, line, tmp_path)).partition(" > ")[0])[1:])
    # Something is open here, and nobody has subscribed.
    assert answer.exit_code == bool(re.search("--check|doctor", line)), answer.output


@pytest.mark.parametrize("line", [line for line in _PLAIN if " deploy " in line])
def test_a_deployment_gets_as_far_as_its_question(aws, line):
    aws("s3").create_bucket(Bucket="acme-state")
    aws("s3").put_bucket_versioning(Bucket="acme-state", VersioningConfiguration={"Status": "Enabled"})
    aws("secretsmanager").create_secret(Name="tfstate-guard/slack", SecretString="https://example.com")
    assert "Go on?" in run(*shlex.split(line)[1:], typing="n\n", status=1).stderr


@pytest.mark.e2e
@pytest.mark.release
@pytest.mark.parametrize("line", [*filter(NEEDS_TOOLS.search, COMMANDS)])
def test_it_runs_in_a_configurations_folder(world, line, tmp_path):
    program = "tofu" if "tofu" in line else "terraform"
    configuration = Configuration(world, tmp_path, 'resource "terraform_data" "a" {}', program, {})
    configuration.plain("apply", "-auto-approve")
    configuration.plain("plan", "-out=tfplan")
    assert configuration.follow(line).returncode == 0
