"""What looks like work for `fix` and is none, and what it must not take for settled."""

import json

import pytest

from tests.fix import incidents
from tests.fix.incidents import REFRESH
from tests.fix.servers import free_port
from tests.fix.stacks import SEED
from tests.run.configuration import ENCRYPTION
from tests.support.cli import erase_guard, follow
from tests.support.commands import tracked

pytestmark = [pytest.mark.e2e, pytest.mark.release]
ROLES = [f"postgresql_role.app[{number}]" for number in range(6)]


def test_a_restore_that_runs_have_accepted_is_no_longer_in_question(world, applied, on_postgres):
    configuration = applied(on_postgres.text())
    configuration.key.delete()
    follow(*configuration.key.look())
    configuration.write(on_postgres.text() + SEED)
    configuration.plain("apply", "-auto-approve")
    configuration.write(on_postgres.text(2) + SEED)
    before = configuration.key.head()

    assert "Nothing is missing" in configuration.fix("--yes").stdout
    assert configuration.key.head() == before


def test_a_swap_by_state_rm_and_import_is_reversed_only_if_a_person_says_so(world, applied, on_postgres):
    configuration = applied(on_postgres.text(1))
    erase_guard(world)
    on_postgres.server.sql("create role app_new")
    configuration.plain("state", "rm", ROLES[0])
    configuration.plain("import", ROLES[0], "app_new")

    assert "on purpose" in configuration.fix("--yes", status=1).stdout
    configuration.fix(typing="n\n")
    assert configuration.key.ids() == ["app_new"]
    configuration.fix(typing="y\ny\n")
    assert configuration.key.ids() == ["app0"]


@pytest.mark.parametrize("twice", [True, False])
def test_a_duplicate_that_another_address_tracks_too_is_not_set_aside(world, applied, on_postgres, twice):
    other = 'resource "postgresql_role" "other" { name = "app_new" }\n'
    configuration = applied(on_postgres.text(1) + other * twice)
    erase_guard(world)
    if not twice:
        on_postgres.server.sql("create role app_new")
    configuration.plain("state", "rm", ROLES[0])
    configuration.plain("import", ROLES[0], "app_new")

    assert "The plan is clean." in configuration.fix(typing="y\ny\n").stdout

    assert configuration.key.ids() == ["app0", *["app_new"] * twice]
    assert bool(list(configuration.folder.glob("duplicates-*"))) != twice


def test_one_namesake_on_the_wrong_server_does_not_make_the_others_gone(world, applied, on_postgres):
    configuration = applied(on_postgres.text(6))
    on_postgres.other.sql("create role app0")
    configuration.key.delete()
    (alert,) = configuration.key.look()

    wrong = on_postgres.wrong.removeprefix("-var=")
    said = json.loads(configuration.fix("--yes", "--json", "--var", wrong, status=1).stdout)

    assert "finds only 1 of its objects" in said["undecided"][0]["why"]
    assert (said["still_open"], tracked(configuration.key)) == ([alert["id"]], ROLES)


def test_a_corrupt_state_stays_while_nothing_can_be_told(world, applied, on_postgres):
    configuration = applied(on_postgres.text())
    erase_guard(world)
    incidents.a_corrupt_upload(configuration, on_postgres)
    corrupt = configuration.key.head()

    configuration.fix("--yes", "--var", f"port={free_port()}", status=1)

    assert configuration.key.head() == corrupt


def test_an_original_comes_back_after_its_duplicate_was_destroyed(world, applied, on_postgres):
    configuration = applied(text := on_postgres.text(2))
    erase_guard(world)
    incidents.one_object_dropped(configuration, on_postgres)
    configuration.write(text.replace("app${count.index}", 'app${count.index == 1 ? "_twin" : count.index}'))
    configuration.plain("apply", "-auto-approve")
    configuration.plain("destroy", "-auto-approve", f"-target={ROLES[1]}")
    configuration.write(text)

    assert "The plan is clean." in configuration.fix("--yes").stdout
    assert configuration.key.ids() == ["app0", "app1"]


@pytest.mark.parametrize("then", ["nothing", "another run"])
def test_a_failed_upload_beside_a_loss(world, applied, on_postgres, then):
    configuration = applied(on_postgres.text(2))
    incidents.one_object_dropped(configuration, on_postgres)
    configuration.write(on_postgres.text())
    configuration.plain("apply", "-auto-approve", f"-target={ROLES[2]}")
    incidents.leave_errored(configuration)
    if then == "another run":
        configuration.key.run(incidents.edited(configuration, lambda state: None))

    assert "The plan is clean." in configuration.fix("--yes").stdout


def test_a_first_applys_failed_upload_is_named(world, applied):
    configuration = applied(SEED)
    incidents.leave_errored(configuration)

    assert "state push errored.tfstate" in configuration.fix("--yes", status=2).stderr


def test_a_version_that_it_cannot_decrypt_is_not_taken_for_no_loss(world, applied):
    configuration = applied(SEED + ENCRYPTION, program="tofu", TF_VAR_passphrase="correct horse battery")
    erase_guard(world)
    configuration.key.delete()

    assert (
        "can't be read"
        in configuration.fix("--yes", "--var=passphrase=another horse battery", status=2).stderr
    )


def test_an_incident_whose_version_has_expired_stays_open(world, applied, on_postgres):
    configuration = applied(on_postgres.text())
    configuration.plain(*REFRESH, on_postgres.wrong)
    world.later(2)
    (alert,) = configuration.key.look()
    world.aws("s3").delete_object(**configuration.key.where, VersionId=alert["versions"]["before"])

    assert "no longer in the bucket" in configuration.fix("--yes", status=2).stderr


def test_a_password_stays_although_the_only_remote_object_is_gone(world, applied, on_postgres):
    configuration = applied(on_postgres.text(1) + SEED)
    configuration.key.delete()
    configuration.key.look()
    on_postgres.server.sql("drop role app0")

    configuration.fix(typing="n\ny\n")

    assert tracked(configuration.key) == ["terraform_data.seed"]


def test_run_warns_while_the_provider_is_still_in_the_wrong_place(world, applied, on_postgres):
    configuration = applied(on_postgres.text())
    configuration.plain(*REFRESH, on_postgres.wrong)
    world.later(2)
    configuration.key.look()

    assert "may still exist" in configuration.run("apply", on_postgres.wrong, typing="no\n", status=1).stderr
