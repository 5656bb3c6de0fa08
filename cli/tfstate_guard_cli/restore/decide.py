"""`release` and `undo`."""

from collections.abc import Sequence

from tfstate_guard.restore import manual
from tfstate_guard_cli.common.address import Address, is_prefix, parse_key_or_prefix
from tfstate_guard_cli.common.terminal import UserError, as_text, confirm, print_result
from tfstate_guard_cli.restore.decide_many import release_all, undo_all
from tfstate_guard_cli.restore.decisions import release_key, undo_key
from tfstate_guard_cli.restore.opening import open_for_writing


def release(text: str, lock_tables: Sequence[str], *, yes: bool, dry_run: bool, as_json: bool) -> None:
    address = parse_key_or_prefix(text)
    guard, notes = open_for_writing(address.bucket, lock_tables)
    if is_prefix(address):
        return release_all(guard, address, notes, yes=yes, dry_run=dry_run, as_json=as_json)
    seen = guard.locks(address.key).look()
    if seen.hold is None:
        if seen.foreign:
            who = seen.foreign.who or "someone"
            raise UserError(
                f"{address} is locked by {who}, not held by the guard. The guard never breaks a lock."
            )
        if guard.bucket.head(address.key) is None:
            raise UserError(f"{address} doesn't exist.")
        return _report(address, " ".join(["The guard doesn't hold it.", *notes]), as_json, released=False)
    _confirm(notes, f"This ends the hold on {address}, and keeps the state as it is.", yes=yes or dry_run)
    if dry_run:
        return _report(address, "Dry run: nothing changed.", as_json, released=False)
    released = release_key(guard, address.key)
    return _report(address, "Released. Check it with `terraform plan`.", as_json, released=released)


def undo(text: str, lock_tables: Sequence[str], *, yes: bool, dry_run: bool, as_json: bool) -> None:
    address = parse_key_or_prefix(text)
    guard, notes = open_for_writing(address.bucket, lock_tables)
    if is_prefix(address):
        return undo_all(guard, address, notes, yes=yes, dry_run=dry_run, as_json=as_json)
    try:
        undoable = manual.last_restore(guard.bucket, address.key)
        manual.require_unlocked(guard.locks(address.key).look())
        replaced = undoable.replaced
        plan = (
            f"deletes {address} again"
            if replaced.deleted
            else f"puts version {replaced.id} of {address} back"
        )
        _confirm(notes, f"This {plan}, and ends any hold. No version is erased.", yes=yes or dry_run)
        if dry_run:
            return _report(address, "Dry run: nothing changed.", as_json, undone=False, source=replaced.id)
        written = undo_key(guard, address.key, undoable)
    except manual.CannotRestore as cause:
        raise UserError(f"Can't undo {address}: {cause}.") from None
    words = f"Undone. {written.by_hand}" if written.by_hand else "Undone."
    fields = {"source": replaced.id, "version": written.version.id, "digest": written.digest}
    return _report(address, words, as_json, undone=True, **fields)


def _confirm(notes: list[str], plan: str, *, yes: bool) -> None:
    confirm(as_text([*notes, plan]), yes=yes, unattended=True)


def _report(address: Address, words: str, as_json: bool, **fields: object) -> None:
    print_result({"bucket": address.bucket, "key": address.key, **fields}, words, as_json=as_json)
