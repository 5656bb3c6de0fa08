import pytest

from tests.e2e.terraform import Project
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import guard_lock
from tfstate_guard.backend.lock_tables import LockTables
from tfstate_guard.backend.locks import LockKinds, Locks

pytestmark = [pytest.mark.e2e, pytest.mark.release]


@pytest.mark.parametrize("program", ["terraform", "tofu"])
def test_force_unlock_ends_a_hold(aws, new_bucket, tmp_path, program):
    place = new_bucket(f"unlock-{program}")
    project = Project(tmp_path, program, place.bucket, dynamodb_table=place.lock_table, use_lockfile="true")
    locks = Locks(Bucket(aws("s3"), place.bucket), LockTables(aws("dynamodb"), place.bucket), project.key)
    hold = guard_lock(locks.path, "Go escapes some of these: <a> & 'b' \"c\" \\ é \u2028\u2029\t\x01")
    assert locks.take(hold, LockKinds(file=True, tables=(place.lock_table,)), {})

    project.run("force-unlock", "-force", hold.id)

    assert locks.look().locks == []
