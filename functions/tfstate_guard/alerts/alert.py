"""The alert as machines get it. Its fields are public: add to them, and never rename one."""

import hashlib
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.rules.assessment import Writer
from tfstate_guard.state.secrets import has_credentials

VALUE_KINDS = ("emptied", "vanished", "reverted")
UNSAVED, UPLOAD_FAILED = JOURNAL_RULES = "unsaved", "upload-failed"


class Counts(Struct, kw_only=True):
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


class Departed(Struct, omit_defaults=True):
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

    def __post_init__(self) -> None:
        self.id, self.duplicate_id = _safe(self.id), _safe(self.duplicate_id)
        if self.import_block and has_credentials(self.import_block.partition("\n  id = ")[2]):
            self.import_block = None


def _safe(id: str | None) -> str | None:
    """Earlier releases stored URLs with their passwords."""
    return None if id and has_credentials(id) else id


class Versions(Struct):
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
        source, operation = (
            self.source_ip and f"from {self.source_ip}",
            self.operation and f"({self.operation})",
        )
        return " ".join(filter(None, [self.requester, source, operation]))


class Ending(Struct):
    time: str
    by: str  # "tfstate-guard", or a person's ARN.
    why: str
    note: str | None = None


class Way(Struct):
    advice: str  # When to run it, and what follows.
    command: str


class Alert(Struct, kw_only=True):
    schema: int = 1
    id: str
    time: str
    bucket: str
    key: str
    verdict: str
    rule: str
    reason: str
    severity: str
    action: str = "none"
    held: bool = False
    notes: list[str] = []
    counts: Counts
    by_type: dict[str, dict[str, int]] = {}
    departed: list[Departed] = []
    findings: list[Finding] = []
    versions: Versions
    writer: Writer | None = None
    digest: str | None = None
    next: list[str] = []
    ways: dict[str, Way] = {}  # "accident" and "meant", where the change may have been either.
    corrects: str | None = None  # The id of the alert that this one takes back.
    lineage: str | None = None  # Of the state before.
    request: Request | None = None  # Only where no lock names a writer.
    repeats: str | None = None  # Many keys are deleted again. This is just before the first of those deletes.
    event: str = "alert"  # Or "reminder", or "ended".
    open: bool = False
    ended: Ending | None = None

    @property
    def about_bucket(self) -> bool:
        return not self.key or (self.rule in NOTICES and NOTICES[self.rule].about_bucket)

    @property
    def finality(self) -> int:
        """Of several alerts on one version, the highest is the guard's last word."""
        return 2 if self.corrects else self.action != "blocked"

    def found(self, *kinds: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind in kinds]

    @property
    def wrote(self) -> bool:
        return self.action in ("restored", "repaired")

    @property
    def needs_a_person(self) -> bool:
        """When it is raised. What the guard has put right in full never does."""
        settled = self.wrote and not (self.held or self.findings)
        return self.severity != "info" and not (self.corrects or settled)


def alert_id(*parts: str) -> str:
    """The same on every repeat, so that subscribers can drop duplicates."""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


def iso_time(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"
