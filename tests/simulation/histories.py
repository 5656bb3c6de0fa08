"""The kinds of schedule. Each plays its history, and yields the promises that it broke."""

from functools import partial

from tests.simulation.moves import MOVES, Team
from tests.simulation.outcomes import LOUD
from tests.simulation.pipeline import FAILED_UPLOAD, KILLED, SAVED, TERRAFORM_KILLED, Apply, allow
from tests.simulation.states import KEY, names_in, roles_in
from tests.simulation.terraform import FORGETS, HARMLESS, LOSSES

_JOURNAL_RULES = ("unsaved", "upload-failed")


def _runs(schedule, steps, **options):
    return schedule.at_random(steps, partial(schedule.terraform.do, **options))


def harmless(schedule, choose):
    terraform, promises = schedule.terraform, schedule.promises
    pipelines = range(2 if terraform.uses_file or terraform.uses_table else 1)
    yield from schedule.play(
        {f"terraform {n}": _runs(schedule, choose.choices(HARMLESS, k=2)) for n in pipelines}
    )
    # Every schedule checks what was destroyed. What was forgotten is safe only in a harmless one.
    back = schedule.truth.put_back.keys() & schedule.cloud.roles
    if back and not schedule.excuses.unmarked_state_rm(back):
        yield "restored a harmless history"
    held = set().union(*(schedule.outcome.covered_by(a) for a in promises.open_incidents() if a["held"]))
    if promises.holds() and not schedule.excuses.unmarked_state_rm(held):
        yield "holds a harmless history"


def one_loss(schedule, choose):
    loss, promises = choose.choice(LOSSES), schedule.promises
    first = {"deposed": "depose", "near-wipe": "add many"}.get(loss, "add")
    yield from schedule.play({"terraform": _runs(schedule, [first, loss])})
    if all(alert["severity"] == "info" for alert in promises.alerts()):
        yield "gave no alert"
    write, excuses = schedule.truth.writes[-1], schedule.excuses
    signs = {"drop": False, "refresh": bool(write.lock_id), "depended-on": write.lock_file}
    due = signs.get(loss, True) or schedule.deployment().settings.partial_loss == "restore"
    missed = due and not promises.writes and loss == "refresh"
    if missed and (excuses.shared_second(write) or excuses.unseen_table_lock(write)):
        return
    if len(promises.writes) != due:
        yield f"restored one loss {len(promises.writes)} times"
    elif due and schedule.truth.lost():
        yield "restored the wrong version"


def one_forget(schedule, choose):
    forget = choose.choice(FORGETS)
    first = "add many" if forget == "state rm nearly all" else "add"
    # To say that it was meant, undo what was restored, or else end a mere hold. Some people say neither.
    answers = choose.choice([["undo", "release"], ["undo", "release"], ["release"]])
    yield from schedule.play(
        {"terraform": _runs(schedule, [first, forget])},
        {"sweep": schedule.sweep},
        {"operator": schedule.at_random(answers, schedule.decide)},
    )
    if schedule.promises.holds():
        yield "kept a hold that the operator ended"
    if "undo" in answers and roles_in(schedule.cloud.head(KEY)) & schedule.terraform.configuration.removed:
        yield "tracks a forgotten object again"


def chaos(schedule, choose):
    anything, answers = HARMLESS + LOSSES + FORGETS, ["release", "undo"]
    actors = {
        "terraform": _runs(schedule, choose.choices(anything, k=3)),
        "terraform -lock=false": _runs(
            schedule, choose.choices(anything, k=choose.randint(0, 2)), lock=False
        ),
        "operator": schedule.at_random(choose.choices(answers, k=choose.randint(0, 2)), schedule.decide),
    }
    yield from schedule.play(actors)


def moves(schedule, choose):
    """Nine keys or more. Each team makes three moves."""
    teams, cloud = [Team(schedule.scheduler, name) for name in "ab"], schedule.cloud
    yield from schedule.play(
        {f"terraform {team.name}": team.start for team in teams},
        {f"terraform {t.name}": schedule.at_random(choose.choices(MOVES, k=3), t.do) for t in teams},
    )
    calls = (call for call in schedule.scheduler.trace if call[1].startswith("guard"))
    written = {params["Key"] for _, _, operation, params, _ in calls if operation == "put_object"}
    # A source that is emptied first looks lost until its target is written. That restore must be taken back.
    emptied = {key for team in teams for key in team.emptied_first}
    if any(not key.endswith(".tflock") for key in written - emptied):
        yield "undid a move"
    if any(cloud.head(f"{key}.tflock") or roles_in(cloud.head(key)) for key in emptied):
        yield "left a split with two owners, or held"
    if schedule.promises.open_incidents():
        yield "left a finished move open"


def declared(schedule, choose):
    """An apply that ends well, though in half of them it also loses a role that its plan keeps."""
    command, drops = choose.choice(["expect", "expect", "run", "run", "allow"]), choose.random() < 0.5
    if command == "allow":
        yield from schedule.play({"terraform": partial(_by_hand, schedule, choose)})
        yield from _declared_stands(schedule, is_all=True)
        return
    forgets, deletes = choose.choice(
        [(1, 0), (0, 1), (1, 1), (2, 0), (0, 2), *[(3, 0), (0, 3)] * (not drops)]
    )
    apply = Apply(schedule, forgets, deletes, creates=choose.randint(0, 2), drops=drops)
    work = apply.after_expect if command == "expect" else partial(apply.under_run, SAVED)
    yield from schedule.play({"terraform": work})
    yield from _declared_stands(schedule, is_all=not drops)
    if _journal_incidents(schedule):
        yield "raised an incident for a finished apply"
    missed = drops and apply.dropped not in roles_in(schedule.cloud.head(KEY))
    if missed and not schedule.excuses.later_snapshot(
        schedule.truth.last_removal(apply.dropped), apply.version
    ):
        yield "left an undeclared loss under a plan"


def _by_hand(schedule, choose):
    what = choose.choice(["state rm", "removed", "removed all", "start over by a delete"])
    allow(schedule, names_in(schedule.cloud.head(KEY).data)[:1] if what in ("state rm", "removed") else [])
    schedule.terraform.do(what)


def _declared_stands(schedule, is_all):
    """`is_all` says that nothing else happened."""
    if schedule.truth.ever_put_back & schedule.truth.declared:
        yield "put back a declared removal"
    for alert in schedule.promises.alerts():
        if alert["severity"] in LOUD and alert["rule"] not in _JOURNAL_RULES:
            doubted = {each["id"] for each in alert["departed"] if each["status"] != "declared"}
            named = {each["address"].rpartition(".")[2] for each in alert["findings"]}
            if is_all or (doubted | named) & schedule.truth.declared:
                yield "warned of a declared removal"


def interrupted(schedule, choose):
    """An apply under `run` that is killed, or can't upload its state."""
    ending = choose.choice([KILLED, KILLED, TERRAFORM_KILLED, FAILED_UPLOAD])
    apply = Apply(schedule, choose.randint(0, 1), choose.randint(0, 1), creates=choose.randint(1, 3))
    stays_locked, told_under_lock = ending != FAILED_UPLOAD and choose.random() < 0.3, []

    def work():
        apply.under_run(ending)
        if stays_locked:  # Nobody frees it until an incident says so, or two sweeps have passed.
            for _ in range(2):
                if not told_under_lock:
                    schedule.scheduler.sleep(660)
                    schedule.sweep()
                    schedule.scheduler.sleep(240)
                    told_under_lock.extend(_journal_incidents(schedule))
        elif ending != FAILED_UPLOAD:
            schedule.scheduler.sleep(choose.choice([0, 5, 40]))
        if ending != FAILED_UPLOAD:
            schedule.terraform.unlock()

    # That each unsaved role has an open incident is checked for every schedule.
    yield from schedule.play({"terraform": work})
    yield from _declared_stands(schedule, is_all=True)
    incidents = _journal_incidents(schedule)
    if len(incidents) > 1:
        yield "raised two incidents for one apply"
    if incidents and stays_locked and not told_under_lock:
        yield "waited for a dead apply's lock"
    if ending == FAILED_UPLOAD and not incidents:
        yield "missed a failed upload"


def _journal_incidents(schedule):
    return [alert for alert, _ in schedule.promises.incidents() if alert["rule"] in _JOURNAL_RULES]
