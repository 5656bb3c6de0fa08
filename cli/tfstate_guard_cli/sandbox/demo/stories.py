"""The six stories. Each script writes a good state, yields, and then does the deed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tfstate_guard_cli.common.invented_state import Instance
from tfstate_guard_cli.sandbox.demo import infrastructure
from tfstate_guard_cli.sandbox.demo.backend import Backend


@dataclass(frozen=True)
class Story:
    title: str
    telling: str
    key: str
    script: Callable[[Backend], Iterator[None]]
    # The right outcome.
    verdict: str
    restored: bool = False
    held: bool = False
    loud: bool = True  # Its alert is a warning, or critical.


def _refresh_empties(backend: Backend) -> Iterator[None]:
    backend.write([infrastructure.nat_gateway(backend.aws)], serial=7)
    yield
    backend.write([], serial=7)


def _empty_upload(backend: Backend) -> Iterator[None]:
    kinds = ("azurerm_subnet", "kubernetes_namespace", "helm_release")
    teams = [Instance(kind, f"team_{n}", {"id": f"team-{n}"}) for kind in kinds for n in range(100)]
    backend.run(teams, serial=41)
    yield
    backend.run([], serial=42)


def _deposed_dropped(backend: Backend) -> Iterator[None]:
    network = infrastructure.vpc(backend.aws)
    old, new = (infrastructure.security_group(backend.aws, network, name) for name in ("web-1", "web-2"))
    backend.run([network, new, old._replace(deposed="64285bc8")], serial=2)
    yield
    backend.run([network, new], serial=3)


def _wrong_account(backend: Backend) -> Iterator[None]:
    backend.run(infrastructure.stack(backend.aws, "prod"), serial=12)
    yield
    backend.run([], serial=13)


def _real_destroy(backend: Backend) -> Iterator[None]:
    stack = infrastructure.stack(backend.aws, "preview")
    backend.run(stack, serial=12)
    yield
    infrastructure.destroy(backend.aws, stack)
    backend.run([], serial=13)


def _state_rm(backend: Backend) -> Iterator[None]:
    stack = infrastructure.stack(backend.aws, "billing")
    backend.run(stack, serial=5)
    yield
    kept = [instance for instance in stack if instance.type != "aws_iam_role"]
    backend.run(kept, serial=6, operation="state-rm")


STORIES = (
    Story(
        "A refresh empties a state",
        "It runs without a lock, and saves an empty state under the same serial.",
        "network.tfstate",
        _refresh_empties,
        verdict="lost",
        restored=True,
        held=True,
    ),
    Story(
        "An apply uploads an empty state over 300 objects",
        "They are in Azure and Kubernetes, where the guard can't ask about them.",
        "platform.tfstate",
        _empty_upload,
        verdict="lost",
        restored=True,
        held=True,
    ),
    Story(
        "A deposed object is dropped",
        "A replaced security group leaves the state, but was never deleted.",
        "web.tfstate",
        _deposed_dropped,
        verdict="lost",
        restored=True,
    ),
    Story(
        "A wipe in the wrong account",
        "With the wrong credentials, Terraform finds nothing and forgets it all.",
        "prod.tfstate",
        _wrong_account,
        verdict="lost",
        restored=True,
        held=True,
    ),
    Story(
        "A real destroy",
        "In the bucket it looks just like the wipe, but these objects are gone.",
        "preview.tfstate",
        _real_destroy,
        verdict="destroyed",
        loud=False,
    ),
    Story(
        "A state rm",
        "A role is forgotten on purpose. Put back, the next apply would destroy it.",
        "billing.tfstate",
        _state_rm,
        verdict="forgotten",
    ),
)
