"""Words for times and writers."""

import re


def when(iso_time: str) -> str:
    return iso_time.replace("T", " ").removesuffix("Z")


def command(operation: str) -> str:
    """A lock says `OperationTypeApply` or `state-rm`. An apply's lock also serves `destroy`."""
    return re.sub("^state-", "state ", operation.removeprefix("OperationType").lower())
