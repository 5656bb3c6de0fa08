"""An incident: what happened to one key, what the guard did about it, and how it ended.

`problems/` reads what is wrong from these facts, and an alert is a view of them. So they are public: add to
them, and never rename one.
"""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.backend.lock import Lock
from tfstate_guard.rules.assessment import Writer
from tfstate_guard.rules.departure import Why
from tfstate_guard.rules.plan import NEWER_WORK
from tfstate_guard.rules.rule import Rule, Severity
from tfstate_guard.rules.verdict import RULES
from tfstate_guard.state.model import Addressed, StateObject
from tfstate_guard.state.secrets import has_credentials

VALUE_KINDS = ("emptied", "vanished", "reverted")
BY_HAND = "manual"  # The rule of the record that `restore` leaves.
# SNS takes 256 KiB. These leave room for the rest, even with a 1 KiB key escaped in every command.
DEPARTED_BYTES, FINDINGS_BYTES = 100_000, 50_000

_LATER_WORK = {reason.text for reasons in NEWER_WORK.values() for reason in reasons}

# Stored incidents are known by these very words.
WHOLE_ONLY = (
    "The state is encrypted or older than Terraform 0.12, so `restore` can bring back only a whole version. "
    "That would undo any later work."
)
BELONGS_TO = "The state that overwrote this one belongs to "

T = TypeVar("T")


class Counts(Struct, frozen=True, kw_only=True):
    departed: int = 0
    alive: int = 0
    gone: int = 0
    unknown: int = 0
    kept: int = 0
    state_only: int = 0
    moved: int = 0
    declared: int = 0
    arrived: int = 0
    checked: int = 0
    put_back: int = 0

    def of(self, status: str) -> int:
        return int(getattr(self, status.replace("-", "_")))

    @property
    def unexplained(self) -> int:
        return self.alive + self.unknown + self.state_only + self.kept


class Departed(Struct, Addressed, omit_defaults=True):
    address: str
    deposed: str | None
    type: str
    id: str | None
    status: str
    tracked_by: str | None = None
    put_back: bool = False
    version: str | None = None  # The last that had it, if the version before the run didn't.
    why: str | None = None  # It is unknown.

    def __post_init__(self) -> None:
        self.id = _safe(self.id)

    def as_object(self) -> StateObject:
        return StateObject(self.address, self.deposed, self.type, self.id, None, "", False, 0)


class Finding(Struct, omit_defaults=True):
    kind: str
    address: str
    id: str | None = None
    path: str | None = None
    target: str | None = None
    import_block: str | None = None
    account: str | None = None
    region: str | None = None
    duplicate_id: str | None = None  # Of the object that took the address.
    tracked_by: str | None = None  # The key that has the target, if that is another.

    def __post_init__(self) -> None:
        self.id, self.duplicate_id = _safe(self.id), _safe(self.duplicate_id)
        if self.import_block and has_credentials(self.import_block.partition("\n  id = ")[2]):
            self.import_block = None


def _safe(id: str | None) -> str | None:
    """Earlier releases stored URLs with their passwords."""
    return None if id and has_credentials(id) else id


class Versions(Struct, frozen=True):
    before: str | None = None
    after: str | None = None
    restored: str | None = None
    latest: str | None = None  # A state that came after the loss, before the guard looked.
    matches: str | None = None  # The earlier version whose values are back.
    erased: str | None = None  # The current version, which was deleted by its id.
    errored: str | None = None  # Of the copy of errored.tfstate, which has a key of its own.


class Request(Struct):
    """From S3's event."""

    requester: str  # An account, or a service.
    source_ip: str | None = None
    operation: str | None = None

    def in_words(self) -> str:
        source = f" from {self.source_ip}" if self.source_ip else ""
        return self.requester + source + (f" ({self.operation})" if self.operation else "")


class Ending(Struct):
    time: str
    by: str  # "tfstate-guard", or a person's ARN.
    why: str
    note: str | None = None


class Incident(Struct, frozen=True, kw_only=True):
    id: str
    time: str
    bucket: str
    key: str
    verdict: str
    rule: str
    reason: str
    severity: Severity
    action: str = "none"
    held: bool = False
    notes: list[str] = []
    counts: Counts = Counts()
    by_type: dict[str, dict[str, int]] = {}
    departed: list[Departed] = []
    findings: list[Finding] = []
    versions: Versions = Versions()
    writer: Writer | None = None
    digest: str | None = None
    corrects: str | None = None  # The id of the incident that this one takes back.
    lineage: str | None = None  # Of the state before.
    request: Request | None = None  # Only where no lock names a writer.
    repeats: str | None = None  # Many keys are deleted again. This is just before the first of those deletes.
    ended: Ending | None = None

    @property
    def address(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    @property
    def go_back(self) -> list[str]:
        return ["restore", self.address, f"--version={self.versions.before}"]

    @property
    def sign(self) -> Rule:
        """The rule of its verdict, which has no traits if it judged no write."""
        return RULES.get(self.rule) or Rule(self.rule, "")

    @property
    def about_bucket(self) -> bool:
        """These two are filed under the key that showed them."""
        return not self.key or self.rule in ("unversioned", "obstructed")

    @property
    def by_hand(self) -> bool:
        return self.rule == BY_HAND

    @property
    def judged_version(self) -> str | None:
        """After an erasure, `versions.after` is only what was left."""
        return None if self.versions.erased else self.versions.after

    @property
    def is_explained(self) -> bool:
        return self.verdict in ("ok", "destroyed", "moved")

    @property
    def is_rebuild(self) -> bool:
        return self.rule == "rebuilt"

    @property
    def is_stale_copy(self) -> bool:
        return self.rule == "stale"

    @property
    def lost_only_secrets(self) -> bool:
        return self.rule == "secret-lost"

    @property
    def lost_only_the_living(self) -> bool:
        """Beside living orphans, what could not be checked was most likely destroyed as planned."""
        return bool(self.counts.alive) and self.rule in ("orphans", "refresh", "deposed")

    @property
    def timestamp(self) -> int:
        """Its time, as a version has it."""
        return int(datetime.fromisoformat(self.time).timestamp())

    @property
    def may_be_a_destroy(self) -> bool:
        """Nothing that the guard saw, or could still see, speaks against one."""
        unanswered = any(departed.why == Why.THROTTLED for departed in self.departed)
        return self.rule in ("doubt", "unverified-wipe") and not (self.counts.alive or unanswered)

    @property
    def has_foreign_state(self) -> bool:
        return self.rule == "replaced" and bool(self.counts.arrived)

    @property
    def has_anothers_lineage(self) -> bool:
        """The state that overwrote this one has the lineage of another key."""
        return any(note.startswith(BELONGS_TO) for note in self.notes)

    @property
    def may_bring_foreign_objects(self) -> bool:
        """What a copy or a push brought may be another configuration's, and must not be destroyed."""
        return self.has_foreign_state or self.verdict == "forgotten"

    @property
    def can_be_merged(self) -> bool:
        return WHOLE_ONLY not in self.notes

    @property
    def finality(self) -> int:
        """Of several on one version, the highest is the guard's last word."""
        return 2 if self.corrects else self.action != "blocked"

    @property
    def wrote(self) -> bool:
        return self.action in ("restored", "repaired")

    def is_written_since(self, current: str | None) -> bool:
        """By anyone but the guard, whose hold can be a version too. `current` is None if it is unknown."""
        versions, is_only_held = self.versions, self.held and self.action == "held"
        known = {versions.after or versions.before, versions.restored} - {None}
        is_later = bool(known) and (current or versions.latest) not in (None, *known)
        return (is_later and not is_only_held) or not _LATER_WORK.isdisjoint(self.notes)

    @property
    def needs_a_person(self) -> bool:
        """When it is raised. What the guard has put right in full never does."""
        settled = self.wrote and not (self.held or self.findings)
        return self.severity != "info" and not (self.corrects or settled)

    @property
    def open(self) -> bool:
        return self.needs_a_person and not self.ended

    def found(self, *kinds: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind in kinds]

    def other_keys(self, *, moved: bool) -> list[str]:
        """Those to which its objects moved, or else those that still track what was destroyed."""
        return sorted(
            {d.tracked_by for d in self.departed if d.tracked_by and (d.status == "moved") == moved}
        )

    def is_held_by(self, hold: Lock | None) -> bool:
        """A later loss can be restored under the same hold."""
        return bool(self.held and hold and (self.id in hold.info or self.time >= hold.first_loss))

    def with_note(self, note: str, **changes: object) -> "Incident":
        return replace(self, notes=[*self.notes, note], **changes)


def alert_id(*parts: str) -> str:
    """The same on every repeat, so that subscribers can drop duplicates."""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


def fitting(budget: int, items: Iterable[T]) -> list[T]:
    """As many as take no more bytes of JSON."""
    kept = []
    for item in items:
        if (budget := budget - len(msgspec.json.encode(item)) - 1) < 0:
            break
        kept.append(item)
    return kept
