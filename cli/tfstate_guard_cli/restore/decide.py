"""`release` and `undo`."""

from collections.abc import Sequence

from tfstate_guard.backend.lock_tables import in_words
from tfstate_guard.errors import UserError
from tfstate_guard.restore import manual
from tfstate_guard.state.snapshot import NOTHING
from tfstate_guard.text import command_line
from tfstate_guard_cli.common.address import Address, is_prefix, parse_key_or_prefix
from tfstate_guard_cli.common.terminal import DRY_RUN, Manner
from tfstate_guard_cli.restore.decide_many import release_all, undo_all
from tfstate_guard_cli.restore.decisions import enact, plan_release, plan_undo, risk_fields, undoable
from tfstate_guard_cli.restore.opening import open_for_writing


def release(text: str, lock_tables: Sequence[str], manner: Manner) -> None:
    address = parse_key_or_prefix(text)
    guard, notes = open_for_writing(address.bucket, lock_tables)
    if is_prefix(address):
        return release_all(guard, address, notes, manner)
    decision = plan_release(guard, address.key)
    if decision.seen.hold is None:
        if foreign := decision.seen.foreign:
            who = foreign.who or "someone"
            raise UserError(
                f"{address} is locked by {who}, not held by the guard. The guard never breaks a lock."
            )
        if unread := in_words(decision.seen.in_doubt):
            raise UserError(f"Can't tell whether {address} is held. {' '.join(unread)}")
        if decision.head == NOTHING.version:
            raise UserError(f"{address} doesn't exist.")
        return _report(address, ["The guard doesn't hold it.", *notes], manner, released=False)

    plan = [*notes, f"This ends the hold on {address}, and keeps the state as it is.", *decision.lines]
    if decision.lines and undoable(guard, address.key):
        instead = command_line("undo", str(address))
        plan.append(f"If the removal was meant, answer no, and run: {instead}")
        plan.append("If you can't tell, keep the pipeline paused until someone has read `terraform plan`.")
    manner.confirm(plan)
    fields = risk_fields(decision.risk)
    if manner.dry_run:
        return _report(address, [DRY_RUN], manner, released=False, **fields)
    try:
        written = enact(guard, decision)
    except manual.CannotRestore as cause:
        raise UserError(f"Can't release {address}: {cause}.") from None
    words = ["Released. Check it with `terraform plan`.", written.by_hand if written else None]
    return _report(address, words, manner, released=True, digest=written and written.digest, **fields)


def undo(text: str, lock_tables: Sequence[str], manner: Manner, *, held: bool) -> None:
    address = parse_key_or_prefix(text)
    guard, notes = open_for_writing(address.bucket, lock_tables)
    if is_prefix(address):
        return undo_all(guard, address, notes, manner, held=held)
    try:
        decision = plan_undo(guard, address.key)
        manual.require_unlocked(decision.seen)
        if held and not decision.seen.hold:
            raise manual.CannotRestore("the guard doesn't hold it, and --held was given")
        plan = f"For {address}, this {decision.deed}, and ends any hold. No version is erased."
        manner.confirm([*notes, plan, *decision.lines])
        fields = {"source": decision.source.id, **risk_fields(decision.risk)}
        if manner.dry_run:
            return _report(address, [DRY_RUN], manner, undone=False, **fields)
        written = enact(guard, decision) or manual.Written(decision.head)
    except manual.CannotRestore as cause:
        raise UserError(f"Can't undo {address}: {cause}.") from None
    fields |= {"version": written.version.id, "digest": written.digest}
    return _report(address, ["Undone.", written.by_hand], manner, undone=True, **fields)


def _report(address: Address, words: Sequence[str | None], manner: Manner, **fields: object) -> None:
    text = " ".join(filter(None, words))
    manner.report({"bucket": address.bucket, "key": address.key, **fields}, text)
