"""Every kind of incident, brought about. Each function returns the alert that it is named after."""

from tests.support.cli import redeploy
from tests.support.declared import expect
from tests.support.incidents import held, orphaned, undone
from tests.support.journals import CREATED, VM, Apply
from tests.support.world import FOREIGN, at, encrypted, generated, password, state, thing, unprobeable
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.ledger.journals import ERRORED, Step

KINDS = {}


def kind(scenario):
    KINDS[scenario.__name__] = scenario
    return scenario


def after_a_run(key, things, serial=6, **options):
    key.run(state(things, serial), **options)
    return key.look()[-1]


def after_a_copy(key, data):
    key.delete() if data is None else key.copy_over(data)
    return key.look()[-1]


def depending_on(needed, found):
    return at(found["name"], found, dependencies=[f"{needed['type']}.{needed['name']}"])


@kind
def wiped(world):
    return after_a_run(world.tracking([*world.roles("app", "ci"), password()]), [])


@kind
def wiped_with_no_lock(world):
    return held(world, locking="none")[1]


@kind
def wiped_while_others_were_added(world):
    return after_a_run(world.tracking(unprobeable(2)), unprobeable(3, "new"))


@kind
def wiped_by_a_refresh(world):
    return after_a_run(world.tracking(unprobeable(2)), [], operation="OperationTypeRefresh")


@kind
def nearly_wiped(world):
    roles = world.roles(*(f"r{n}" for n in range(11)))
    return after_a_run(world.tracking(roles), roles[:1])


@kind
def many_wiped_unchecked(world):
    return after_a_run(world.tracking(unprobeable(50)), [])


@kind
def deleted(world):
    return after_a_copy(world.tracking(world.roles("app")), None)


@kind
def deleted_in_alert_mode(world):
    world.configure(mode="alert")
    return deleted(world)


@kind
def deleted_and_aws_refuses_the_restore(world):
    key = world.tracking(world.roles("app"))
    world.deny("PutObject", when=lambda params: params["Key"] == key.name)
    return after_a_copy(key, None)


@kind
def deleted_and_encrypted_with_no_lock(world):
    key = world.key(locking="none")
    key.run(encrypted(9000, 5))
    key.look()
    return after_a_copy(key, None)


@kind
def encrypted_and_shrunk(world):
    key = world.key()
    key.run(encrypted(9000, 5))
    key.look()
    key.run(encrypted(3000, 6))
    return key.look()[-1]


@kind
def corrupt(world):
    return after_a_copy(world.tracking(world.roles("app", "ci")), b'{"version": 4, "ser')


@kind
def unreadable(world):
    return after_a_copy(world.tracking(world.roles("app")), b'{"version": 5, "serial": 6, "lineage": "x"}')


@kind
def overwritten_by_another_state(world):
    ours, theirs = world.roles("app", "theirs")
    return after_a_copy(world.tracking([ours]), state([theirs], 1, FOREIGN))


@kind
def overwritten_by_an_old_copy(world):
    roles = world.roles("app", "ci")
    return after_a_copy(world.tracking(roles), state(roles[:1], 4))


@kind
def overwritten_and_nothing_removed(world):
    return after_a_copy(world.tracking(unprobeable(1)), state(unprobeable(2), 4))


@kind
def two_runs_raced(world):
    both, first, second = world.roles("both", "first", "second")
    key = world.tracking([both])
    key.run(state([both, first], 6))
    return after_a_run(key, [both, second])


@kind
def dropped_by_a_refresh(world):
    roles = world.roles("app", "ci")
    return after_a_run(world.tracking(roles), roles[:1], operation="OperationTypeRefresh")


@kind
def dropped_though_depended_on(world):
    needed, stays = world.roles("needed", "app")
    return after_a_run(world.tracking([needed, depending_on(needed, stays)]), [depending_on(needed, stays)])


@kind
def dropped_unchecked_though_depended_on(world):
    needed, stays = unprobeable(2)
    return after_a_run(world.tracking([needed, depending_on(needed, stays)]), [depending_on(needed, stays)])


@kind
def dropped_beside_a_declared_plan(world):
    key = world.tracking(things := unprobeable(3))
    expect(world, key, vm0="forget")
    return after_a_run(key, things[2:])


@kind
def deposed_object_dropped(world):
    new, old = world.roles("app", "app-old")
    return after_a_run(world.tracking([new, at("app", old, deposed="5c1e77a0")]), [new])


@kind
def orphans(world):
    return orphaned(world)[1]


@kind
def orphans_held(world):
    world.configure(partial_loss="hold")
    return orphans(world)


@kind
def one_removed_unchecked(world):
    return after_a_run(world.tracking(unprobeable(2)), unprobeable(1))


@kind
def all_of_one_provider_removed(world):
    roles = world.roles("app")
    return after_a_run(world.tracking([*roles, *unprobeable(3)]), roles)


@kind
def forgotten(world):
    roles = world.roles("app", "ci")
    return after_a_run(world.tracking(roles), roles[:1], operation="state-rm")


@kind
def rebuilt_after_a_delete(world):
    old, new = world.roles("app", "app2")
    key = world.tracking([old])
    key.delete()
    world.configure(mode="alert")
    key.look()
    key.run(state([at("app", new)], 1, FOREIGN))
    return key.look()[-1]


@kind
def secret_emptied(world):
    return after_a_run(world.tracking([generated()]), [generated("")])


@kind
def secret_dropped(world):
    return after_a_copy(world.tracking([*unprobeable(1), generated()]), state(unprobeable(1), 6))


@kind
def destroyed(world):
    key = world.tracking(roles := world.roles("app", "ci"))
    world.destroy(roles)
    return after_a_run(key, [])


@kind
def destroyed_but_still_referred_to(world):
    [role] = world.roles("app")
    function = thing(
        "aws_lambda_function", "api", {"id": "api", "role": role["instance"]["attributes"]["arn"]}
    )
    key = world.tracking([role, function])
    world.destroy([role])
    return after_a_run(key, [function])


@kind
def destroyed_but_tracked_elsewhere(world):
    shared, *own = world.roles("shared", "a", "b")
    key, other = world.tracking([shared, own[0]]), world.key("other.tfstate")
    other.run(state([shared, own[1]], 1, FOREIGN))
    other.look()
    world.destroy([shared])
    return after_a_run(key, own[:1])


@kind
def destroyed_after_all(world):
    key = world.tracking(roles := world.roles("app"))
    after_a_run(key, [])
    world.destroy(roles)
    world.later(90)
    return key.look()[-1]


@kind
def moved(world):
    key, other = world.tracking(roles := world.roles("app")), world.key("other.tfstate")
    other.run(state(roles, 1, FOREIGN))
    other.look()
    return after_a_run(key, [])


@kind
def moved_to_an_idle_state(world):
    roles, other = world.roles("app"), world.key("other.tfstate")
    other.run(state(roles, 1, FOREIGN))
    other.look()
    world.later(3 * 24 * 3600)
    return after_a_run(world.tracking(roles), [])


@kind
def built_twice(world):
    def stack(number):
        for kind in ("vpc", "subnet"):
            id = f"{kind}-{number:017x}"
            arn = f"arn:aws:ec2:us-east-1:123456789012:{kind}/{id}"
            yield thing(f"aws_{kind}", "main", {"id": id, "arn": arn, "tags": {"Name": f"shop-{kind}"}})

    world.tracking(stack(1), "app/terraform.tfstate")
    world.sweep()
    world.later(3600)
    (copy := world.key()).run(state(stack(2), 1, FOREIGN))
    return copy.look()[-1]


@kind
def erased(world):
    key = world.tracking(world.roles("app"))
    key.s3.delete_object(**key.where, VersionId=key.written[-1])
    return key.look()[-1]


@kind
def wiped_under_a_lock_that_stays(world):
    key = world.tracking(world.roles("app"))
    key.lock()
    key.save(state([], 6))
    world.later(90)
    assert key.waits()
    return world.alerts()[-1]


@kind
def apply_killed(world):
    Apply(world.tracking(unprobeable(1)), CREATED, Step("started", f"{VM}.next", VM))
    world.later(200)
    return world.serve(20)[-1]


@kind
def upload_failed(world):
    Apply(world.tracking(unprobeable(1)), CREATED).beat(outcome=ERRORED, errored_version="copy")
    return world.serve(20)[-1]


@kind
def stuck_lock(world):
    world.tracking(unprobeable(1)).lock()
    world.later(3700)
    return world.sweep()[-1]


@kind
def versioning_off(world):
    world.aws("s3").put_bucket_versioning(
        Bucket=world.bucket, VersioningConfiguration={"Status": "Suspended"}
    )
    return world.sweep()[-1]


@kind
def events_off(world):
    world.aws("s3").put_bucket_notification_configuration(Bucket=world.bucket, NotificationConfiguration={})
    return world.sweep()[-1]


@kind
def written_back(world):
    key, _, snapshot = undone(world)
    key.save(snapshot)
    return key.look()[-1]


@kind
def lock_table_missing(world):
    redeploy(world, lock_tables=("misspelt",))
    return world.sweep()[-1]


@kind
def lock_table_refuses(world):
    world.deny("BatchGetItem", "AccessDeniedException", when=lambda p: world.lock_table in p["RequestItems"])
    return world.sweep()[-1]


@kind
def obstructed(world):
    key = world.tracking(unprobeable(2))
    world.deny("ListObjectVersions", when=lambda params: params.get("Prefix") == key.name)
    key.run(state(unprobeable(3), 6))
    sweep(world.deployment, lambda: 180)
    return world.serve()[-1]


@kind
def deleted_while_obstructed(world):
    obstructed(world)
    world.key().delete()
    sweep(world.deployment, lambda: 180)
    return world.serve()[-1]
