"""Gathers what a plan depends on, besides the assessment."""

from collections.abc import Sequence

from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.plan import Plan, plan
from tfstate_guard.rules.skip_reasons import Circumstances
from tfstate_guard.state.version import Version


def plan_for(reader: KeyReader, found: Assessment, later: Sequence[Version] | None) -> Plan:
    """`later` is None for a run of the past. The guard acts within seconds, so nothing came after it then."""
    verdict, locks, live = found.verdict, reader.locks, later is not None
    circumstances = Circumstances(
        reader.record.restores,
        versioned=not (verdict.write and live) or reader.bucket.versioned(),
        has_lock=verdict.hold and bool(locks.in_use(reader.record.locking if live else locks.look().locking)),
    )
    return plan(found, map(reader.read, later or ()), circumstances)
