"""An audit's result: as JSON, as text, and as a .tf file in which the text is comments."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from tfstate_guard.rules.departure import Status
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.text import counted, printable, some_of
from tfstate_guard_cli.audit.history import History, Leftover
from tfstate_guard_cli.common.address import Address

_WORDS = {
    Status.ALIVE: "still existing",
    Status.GONE: "gone",
    Status.MOVED: "tracked by another state",
    Status.KEPT: "left in place by design",
    Status.STATE_ONLY: "state-only",
    Status.UNKNOWN: "unknown",
}
_MOST_KEYS_NAMED = 20


class Report:
    def __init__(self, address: Address, history: History, unread_states: list[str]) -> None:
        self.address, self._history, self._unread_states = address, history, unread_states
        self.counts = Counter(each.status for each in history.leftovers)
        self._by_type: dict[str, Counter[Status]] = defaultdict(Counter)
        for each in sorted(history.leftovers, key=lambda each: each.object.type):
            self._by_type[each.object.type][each.status] += 1
        self._alive = [each for each in history.leftovers if each.status is Status.ALIVE]
        blocks = ImportBlocks(history.tracked)
        self._blocks = {each: blocks.block(each.object, each.import_id) for each in self._alive}
        self.imports = sum(block is not None for block in self._blocks.values())

    def for_programs(self) -> dict[str, Any]:
        history = self._history
        return {
            "bucket": self.address.bucket,
            "key": self.address.key,
            "versions": history.versions,
            "tracked": len(history.tracked),
            "counts": {"departed": len(history.leftovers)} | {s.value: self.counts[s] for s in _WORDS},
            "by_type": {
                name: {s.value: n for s, n in tally.items()} for name, tally in self._by_type.items()
            },
            "unread_versions": dict(history.unread),
            "unread_states": self._unread_states,
            "departed": [
                {
                    "address": each.object.address,
                    "deposed": each.object.deposed,
                    "type": each.object.type,
                    "id": each.object.shown_id,
                    "status": each.status,
                    "why": each.why,
                    "account": each.target.place.account or None,
                    "region": each.target.place.region or None,
                    "last_version": each.last_seen.id,
                    "tracked_by": each.tracked_by,
                    "listed_in_copy": each.copy,
                    "import_block": self._blocks.get(each),
                }
                for each in sorted(history.leftovers, key=lambda each: each.status is not Status.ALIVE)
            ],
        }

    def as_terraform(self) -> str:
        lines = [f"# {printable(line)}".rstrip() for line in self.summary()]
        for each in self._alive:
            lines += ["", *(f"# {printable(line)}" for line in _about(each))]
            block = self._blocks[each] or "# It can't be imported, or only by a sensitive value."
            lines += map(_printable_hcl, block.split("\n"))
        return "\n".join(lines) + "\n"

    def summary(self) -> Iterator[str]:
        history, unread_states = self._history, self._unread_states
        yield (
            f"{self.address}: {counted(history.versions, 'version')}, "
            f"{counted(len(history.tracked), 'object')} tracked now."
        )
        if history.leftovers:
            yield f"{len(history.leftovers)} left the state: {_tally(self.counts)}."
        else:
            yield f"No object left the state{', in the versions that were read' * bool(history.unread)}."
        width = max(map(len, self._by_type), default=0)
        yield from (f"  {name:{width}}  {_tally(tally)}" for name, tally in self._by_type.items())

        homes = Counter(each.tracked_by for each in history.leftovers if each.tracked_by)
        yield from (f"{home} now tracks {number}." for home, number in homes.most_common(_MOST_KEYS_NAMED))

        whys = Counter(each.why for each in history.leftovers if each.why)
        gaps = [f"{counted(number, 'object')}: {why}." for why, number in whys.most_common()]
        gaps += [f"{counted(number, 'version')}: {cause}." for cause, number in history.unread.most_common()]
        if unread_states:
            states = counted(len(unread_states), "other state")
            named = some_of(unread_states, _MOST_KEYS_NAMED)
            gaps.append(f"{states}, encrypted or unreadable, which may track some of these: {named}")
        if gaps:
            yield from ["", "Not checked:", *(f"  {gap}" for gap in gaps)]


def _tally(counts: Counter[Status]) -> str:
    return ", ".join(f"{counts[status]} {words}" for status, words in _WORDS.items() if counts[status])


def _about(leftover: Leftover) -> Iterator[str]:
    found, version = leftover.object, leftover.last_seen
    place = " ".join(filter(None, leftover.target.place))
    yield f"{found.label}: {found.shown_id or 'no id'} in {place}"
    yield f"Last tracked in version {version.id} of {version.written_at:%Y-%m-%d %H:%M} UTC."
    if leftover.target.kept:
        yield "A real destroy leaves it in place."
    if leftover.copy:
        yield f"{leftover.copy} lists it, with this state's lineage. Import it only if that is a backup."


def _printable_hcl(line: str) -> str:
    """As `printable`, in the only escape that HCL has for any character."""
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in line)
