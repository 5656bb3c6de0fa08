"""What an apply made that no version has: a state that wasn't uploaded, or a killed apply's creates."""

import json
import re
from pathlib import Path

from tfstate_guard.errors import UserError
from tfstate_guard.incident import Incident
from tfstate_guard.problems.problem import main_problem
from tfstate_guard.problems.unsaved import not_among
from tfstate_guard.settings import ERRORED_SUFFIX
from tfstate_guard.state.merge import Draft, mergeable
from tfstate_guard.state.model import Encrypted
from tfstate_guard.state.read import read_state
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version
from tfstate_guard_cli.common.providers.decrypting import DecryptingBucket
from tfstate_guard_cli.common.providers.private_copy import PrivateCopy
from tfstate_guard_cli.fix.suspects import Case
from tfstate_guard_cli.restore.plan import Plan

_BLOCK = re.compile(r"import \{\n  to = (.+)\n  id = (.+)")


def with_failed_upload(
    case: Case | None,
    bucket: DecryptingBucket,
    copy: PrivateCopy,
    plan: Plan,
    folder: Path,
    incidents: list[Incident],
) -> Case | None:
    """From the folder's errored.tfstate, or from the copy that `run` has kept in the bucket."""
    kept = bucket.current(plan.key + ERRORED_SUFFIX)
    is_open = any(incident.versions.errored == kept.version.id for incident in incidents)
    candidates, file = [kept], folder / "errored.tfstate"
    # The file doesn't name its workspace, so only a lineage shows that it is this key's.
    if case and file.is_file():
        content = read_state(data := file.read_bytes())
        version = Version(file.name, int(file.stat().st_mtime), "")
        candidates.append(
            Snapshot(version, copy.decrypt(data) if isinstance(content, Encrypted) else content)
        )
    elif file.is_file() and not kept.is_state:
        raise UserError(
            f"This folder has an errored.tfstate, and {plan.key} has no state to match it with. If it is "
            "this workspace's, run `terraform state push errored.tfstate`. If not, move it away."
        )
    for failed in candidates:
        if not mergeable(state := failed.content) or (case and state.lineage != case.base.lineage):
            continue
        if case is None:
            case, plan.source_key = Case(NOTHING, state, failed, not_uploaded=True), plan.key + ERRORED_SUFFIX
        elif state.serial > case.base.serial and failed.version.time >= case.head.version.time:
            case = Case(case.head, state, case.latest, not_uploaded=True)
        elif failed is not kept or is_open:
            case.add_missing(failed, case.head, state.objects, unsaved=True)
    return case


def add_creates(case: Case, copy: PrivateCopy, incidents: list[Incident]) -> dict[str, str]:
    """Imports them into the private copy. Returns, by address, why it could not ask about the others."""
    doubts = dict[str, str]()
    for incident in (each for each in incidents if not main_problem(each).in_a_version):
        if case.not_uploaded and incident.versions.errored:
            continue
        known = [*case.base.objects, *(each.object for each in case.suspects)]
        blocks = {f.address: _BLOCK.match(f.import_block or "") for f in incident.findings}
        remote = [each for each in incident.departed if each.as_object().remote]
        for made in not_among(known, remote, {o.address for o in known}):
            if not (block := blocks.get(made.address)):
                doubts[made.address] = (
                    "The guard has no id to ask by. Look for it, and import it if it exists."
                )
                continue
            (draft := Draft(case.base)).remove(o for o in case.base.objects if o.slot == made.slot)
            import_id = json.loads(block[2]).replace("$${", "${").replace("%%{", "%{")
            try:
                source = Snapshot(case.head.version, copy.imported(draft.encode(), made.address, import_id))
            except UserError as error:
                doubts[made.address] = str(error)
            else:
                case.add_missing(
                    source, case.head, [o for o in source.objects if o.slot == made.slot], unsaved=True
                )
    return doubts
