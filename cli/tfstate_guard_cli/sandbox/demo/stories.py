"""The six stories. Each script writes a good state, yields, and then does the deed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tfstate_guard_cli.common.invented_state import Instance
from tfstate_guard_cli.sandbox.demo import infrastructure
from tfstate_guard_cli.sandbox.demo.backend import Backend

Script = Callable[[Backend], Iterator[None]]


@dataclass(frozen=True)
class Story:
    title: str
    telling: str
    key: str
    script: Script
    # The right outcome.
    verdict: str
    restored: bool = False
    held: bool = False
    loud: bool = True  # Its alert is a warning, or critical.


STORIES: list[Story] = []


def _story(title: str, key: str, verdict: str, **right: bool) -> Callable[[Script], None]:
    """The script's docstring is the telling."""
    return lambda script: STORIES.append(Story(title, str(script.__doc__), key, script, verdict, **right))


@_story("A refresh empties a state", "network.tfstate", "lost", restored=True, held=True)
def _refresh_empties(backend: Backend) -> Iterator[None]:
    """It runs without a lock, and saves an empty state under the same serial."""
    backend.write([infrastructure.nat_gateway(backend.aws)], serial=7)
    yield
    backend.write([], serial=7)


@_story(
    "An apply uploads an empty state over 300 objects", "platform.tfstate", "lost", restored=True, held=True
)
def _empty_upload(backend: Backend) -> Iterator[None]:
    """They are in Azure and Kubernetes, where the guard can't ask about them."""
    kinds = ("azurerm_subnet", "kubernetes_namespace", "helm_release")
    teams = [Instance(kind, f"team_{n}", {"id": f"team-{n}"}) for kind in kinds for n in range(100)]
    backend.run(teams, serial=41)
    yield
    backend.run([], serial=42)


@_story("A deposed object is dropped", "web.tfstate", "lost", restored=True)
def _deposed_dropped(backend: Backend) -> Iterator[None]:
    """A replaced security group leaves the state, but was never deleted."""
    network = infrastructure.vpc(backend.aws)
    old, new = (infrastructure.security_group(backend.aws, network, name) for name in ("web-1", "web-2"))
    backend.run([network, new, old._replace(deposed="64285bc8")], serial=2)
    yield
    backend.run([network, new], serial=3)


@_story("A wipe in the wrong account", "prod.tfstate", "lost", restored=True, held=True)
def _wrong_account(backend: Backend) -> Iterator[None]:
    """With the wrong credentials, Terraform finds nothing and forgets it all."""
    backend.run(infrastructure.stack(backend.aws, "prod"), serial=12)
    yield
    backend.run([], serial=13)


@_story("A real destroy", "preview.tfstate", "destroyed", loud=False)
def _real_destroy(backend: Backend) -> Iterator[None]:
    """In the bucket it looks just like the wipe, but these objects are gone."""
    stack = infrastructure.stack(backend.aws, "preview")
    backend.run(stack, serial=12)
    yield
    infrastructure.destroy(backend.aws, stack)
    backend.run([], serial=13)


@_story("A state rm", "billing.tfstate", "forgotten")
def _state_rm(backend: Backend) -> Iterator[None]:
    """A role is forgotten on purpose. Put back, the next apply would destroy it."""
    stack = infrastructure.stack(backend.aws, "billing")
    backend.run(stack, serial=5)
    yield
    kept = [instance for instance in stack if instance.type != "aws_iam_role"]
    backend.run(kept, serial=6, operation="state-rm")
