"""The JSON that Terraform keeps in a lock file, or in a lock table's `Info`."""

import re
import shlex
import time
import uuid
from datetime import datetime

import msgspec
from msgspec import Struct

from tfstate_guard.json_data import from_json, json_text
from tfstate_guard.state.hold_entry import ADDRESS, HoldEntry
from tfstate_guard.text import iso_time

_GUARD = "tfstate-guard"
_FIRST_LOSS = re.compile(r"\(alert \w+, for the write at (\S+)\)")
_GO_ESCAPES = {ord(letter): f"\\u{ord(letter):04x}" for letter in "<>&\u2028\u2029"}


class Lock(Struct, frozen=True, rename="pascal", omit_defaults=True):
    id: str = msgspec.field(name="ID", default="")
    operation: str = ""
    info: str = ""
    who: str = ""
    version: str = ""
    created: str = ""
    path: str = ""

    @property
    def ours(self) -> bool:
        return self.operation == _GUARD

    @property
    def taken_at(self) -> int | None:
        try:
            return int(datetime.fromisoformat(self.created).timestamp())
        except ValueError:
            return None

    @property
    def first_loss(self) -> str:
        """The time of the write that a hold was taken for. Failing that, when it was taken."""
        return found[1] if (found := _FIRST_LOSS.search(self.info)) else self.created

    def as_go_writes_it(self) -> str:
        """OpenTofu's `force-unlock` encodes a table's lock again, and frees it only if the text is equal."""
        fields = {field.encode_name: getattr(self, field.name) for field in msgspec.structs.fields(self)}
        return json_text(fields).translate(_GO_ESCAPES)

    @property
    def force_unlock(self) -> str:
        return shlex.join(["terraform", "force-unlock", self.brief().id])

    def brief(self) -> "Lock":
        """What may be stored or shown: its writer chose how long each field is."""
        return Lock(self.id[:200], self.operation[:200], who=self.who[:200], created=self.created[:200])


def parse_lock(data: bytes | str) -> Lock:
    """A lock that can't be understood is still a lock."""
    return from_json(data, Lock) or Lock()


def guard_lock(path: str, info: str) -> Lock:
    """Terraform prints `info` to whoever the lock refuses."""
    return Lock(str(uuid.uuid4()), _GUARD, info, _GUARD, created=iso_time(time.time()), path=path)


def as_lock(entry: HoldEntry | None) -> Lock | None:
    """So that a hold in the state is shown and dated like any other."""
    return Lock(ADDRESS, _GUARD, who=_GUARD, created=iso_time(entry.since)) if entry else None


def command(operation: str) -> str:
    """A lock says `OperationTypeApply` or `state-rm`. An apply's lock also serves `destroy`."""
    return re.sub("^state-", "state ", operation.removeprefix("OperationType").lower())
