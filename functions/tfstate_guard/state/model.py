"""What one version of a key can hold."""

from enum import Enum, auto
from functools import reduce
from operator import or_
from typing import ClassVar

from msgspec import Raw, Struct, field
from msgspec.structs import replace

from tfstate_guard.catalogue.sameness import family
from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.secrets import NO_SECRETS, Secrets

NULL = Raw(b"null")
_STATE_ONLY_PREFIXES = ("random_", "tls_", "time_", "local_")
_STATE_ONLY_TYPES = ("null_resource", "terraform_data")
_GENERATED_SECRETS = ("random_password", "random_string", "random_bytes", "random_id", "random_uuid", "tls_")
# A credential can be its own id, as an AppSync key is.
_CREDENTIAL_SUFFIXES = ("_api_key", "_token", "_password")
# An empty state has about 240 characters of ciphertext, and the smallest object adds over 280.
_EMPTY_CIPHERTEXT_LIMIT = 400


class Addressed:
    """An instance is known within one state by its address and, if it is deposed, that key."""

    __slots__ = ()
    address: str
    deposed: str | None

    @property
    def slot(self) -> tuple[str, str | None]:
        return self.address, self.deposed

    @property
    def label(self) -> str:
        return f"{self.address} (deposed {self.deposed})" if self.deposed else self.address


class StateObject(Struct, Addressed, frozen=True, gc=False):
    """One managed instance, current or deposed."""

    address: str
    deposed: str | None
    type: str
    id: str | None  # None if there is none, or only a placeholder.
    arn: str | None  # Its own.
    provider: str
    tainted: bool
    position: int  # Its index among the objects of the state that it came from.
    secrets: Secrets = NO_SECRETS  # Those of its whole state.
    # What AWS knows it by, and in which account and region, if its type is in the catalogue's `NAMES`.
    names: frozenset[str] = frozenset()
    place: tuple[str, str] | None = None
    marked: bool = False  # It has `names`, and marks something sensitive that they may show.

    def __repr__(self) -> str:
        return f"StateObject({self.address!r}, {self.deposed!r}, {self.shown_id!r})"

    @property
    def family(self) -> str:
        return family(self.type)

    @property
    def remote(self) -> bool:
        return not (self.type.startswith(_STATE_ONLY_PREFIXES) or self.type in _STATE_ONLY_TYPES)

    @property
    def generated_secret(self) -> bool:
        """The state may hold its only copy."""
        return self.type.startswith(_GENERATED_SECRETS)

    @property
    def plain_id(self) -> str | None:
        """Its id, unless its type alone can make that a secret, as with a credential."""
        return self.id or self.arn if self.remote and not self.type.endswith(_CREDENTIAL_SUFFIXES) else None

    @property
    def shown_id(self) -> str | None:
        """The id that may leave the state."""
        return None if self.secrets.shown_by(id := self.plain_id) else id

    def knowing(self, secrets: Secrets) -> "StateObject":
        """Another version can have, or mark, a secret that its own doesn't."""
        return replace(self, secrets=self.secrets | secrets)


class Details(Struct, frozen=True, gc=False):
    """An object's parts, as undecoded JSON. Each can be `null`. They hold secrets."""

    attributes: Raw
    identity: Raw = NULL
    sensitive_paths: Raw = NULL
    dependencies: Raw = NULL


class Holder(Struct, frozen=True, gc=False):
    """An object or a data source that has secrets."""

    type: str
    details: Details
    id: str | None = None
    arn: str | None = None


class Chunk(Struct, frozen=True):
    """Some resources that follow one another in a state of format 4, and what was read from them."""

    text: Raw
    objects: list[StateObject]
    marked: dict[int, Details]  # Of those that mark something sensitive, by their index in `objects`.
    holders: list[Holder]
    address_text: int
    hold: HoldEntry | None = None
    origin: object = field(default_factory=object)  # The same in each state that took the chunk over.


class State(Struct, frozen=True, weakref=True):
    format: int
    lineage: str | None
    serial: int
    objects: list[StateObject]
    data: bytes
    outputs: Raw = NULL
    chunks: list[Chunk] = []
    secrets: Secrets = NO_SECRETS

    def __eq__(self, other: object) -> bool:
        """Where it was cut into chunks is chance."""
        return isinstance(other, State) and (self.data, self.objects) == (other.data, other.objects)

    @property
    def empty(self) -> bool:
        return not self.objects

    @property
    def hold(self) -> HoldEntry | None:
        return next((chunk.hold for chunk in self.chunks if chunk.hold), None)

    def __repr__(self) -> str:
        return f"State(serial={self.serial}, objects={len(self.objects)})"


class Encrypted(Struct, frozen=True):
    """An OpenTofu state that shows only its lineage, serial and size."""

    lineage: str | None
    serial: int
    size: int
    cause: ClassVar[str] = "it is encrypted"

    @property
    def empty(self) -> bool:
        return self.size < _EMPTY_CIPHERTEXT_LIMIT


class Absent(Enum):
    """Terraform reads both as "no state yet", and starts afresh."""

    DELETED = auto()
    ZERO_BYTES = auto()


class NotAState(Struct, frozen=True):
    """Terraform refuses it."""

    cause: str
    blank: bool = False  # As `echo` or `echo {}` leaves it, which is how people try to start over.


class Unreadable(Struct, frozen=True):
    """It may be a perfectly good state, but the guard can't look inside."""

    cause: str


Content = State | Encrypted | Absent | NotAState | Unreadable


def is_corrupt(content: Content) -> bool:
    """By damage, and so not by anyone's choice."""
    return isinstance(content, NotAState) and not content.blank


def secrets_of(*contents: Content) -> Secrets:
    return reduce(or_, (each.secrets for each in contents if isinstance(each, State)), NO_SECRETS)


def surely_a_state(content: Content) -> bool:
    """Terraform would read `{"version": 3}` as a state, but so begins many another file."""
    if isinstance(content, State):
        return bool(content.lineage or content.objects)
    return isinstance(content, Encrypted) and bool(content.lineage)


def still_a_state(content: Content, *, was_one: bool) -> bool:
    """A version that can't be read changes nothing in what the key is for."""
    return surely_a_state(content) or (was_one and isinstance(content, Unreadable))
