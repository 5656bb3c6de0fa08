"""One guarded bucket and its parts, wired once. The Lambda and the CLI both start here."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.alerts.publish import publish
from tfstate_guard.aws import Clients
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.locks import Locks
from tfstate_guard.evidence.assess import Sources
from tfstate_guard.evidence.other_states import OtherStates
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.ledger import Ledger
from tfstate_guard.probes.access import Access
from tfstate_guard.probes.engine import Prober
from tfstate_guard.settings import DRILL_PREFIX, Settings


class GuardedBucket:
    def __init__(self, settings: Settings, aws: Clients) -> None:
        self.settings, self.aws = settings, aws
        self.bucket = Bucket(aws("s3"), settings.bucket)
        self.ledger = Ledger(aws("dynamodb"), settings.ledger_table)

    @cached_property
    def witnesses(self) -> Sources:
        settings = self.settings
        access = Access(settings.accounts, settings.organization, settings.probe_role)
        prober = Prober(self.aws.session, settings.account, access)
        return Sources(prober, OtherStates(self.bucket, settings.excludes))

    def locks(self, key: str) -> Locks:
        return Locks(self.bucket, self.aws("dynamodb"), self.settings.lock_tables, key)

    @contextmanager
    def lease(self, key: str) -> Iterator[KeyWriter]:
        with self.ledger.lease(key) as lease:
            yield KeyWriter(
                bucket=self.bucket,
                key=key,
                rules=self.settings.rules_for(key),
                entry=lease.entry,
                intents=partial(self.ledger.intents, key),
                locks=self.locks(key),
                save=lease.save,
                announce=self.announce,
            )

    def announce(self, alert: Alert) -> None:
        if alert.key.startswith(DRILL_PREFIX):
            alert.severity = "info"  # A drill pages nobody.
        publish(self.aws("sns"), self.settings, alert)
        self.ledger.record(alert)
