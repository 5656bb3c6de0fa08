"""What the benchmarks share."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tfstate_guard.aws import Clients


def verdict(met: bool, target: str) -> int:
    """The exit code."""
    print(f"Target ({target}): {'met' if met else 'MISSED'}.\n")
    return 0 if met else 1


@contextmanager
def guarded_bucket() -> Iterator[tuple[Clients, Any]]:
    """The sandbox's resources in moto, with nothing serving the queue."""
    from tfstate_guard_cli.sandbox.cloud import isolate_environment, local_cloud
    from tfstate_guard_cli.sandbox.provision import provision

    isolate_environment()
    with local_cloud() as endpoint:
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        aws = Clients()
        yield aws, provision(aws).settings


def small_state(name: str, serial: int, objects: int = 3) -> bytes:
    instances = [{"index_key": n, "attributes": {"id": f"{name}-{n}"}} for n in range(objects)]
    machines = {"mode": "managed", "type": "google_compute_instance", "name": "vm", "instances": instances}
    return json.dumps({"version": 4, "serial": serial, "lineage": name, "resources": [machines]}).encode()


def arn_of(role: str) -> str:
    return f"arn:aws:iam::123456789012:role/{role}"


def roles_state(lineage: str, serial: int, roles: list[str]) -> bytes:
    resources = [
        {
            "mode": "managed",
            "type": "aws_iam_role",
            "name": re.sub(r"\W", "_", role),
            "instances": [{"attributes": {"id": role, "name": role, "arn": arn_of(role)}}],
        }
        for role in roles
    ]
    return json.dumps({"version": 4, "serial": serial, "lineage": lineage, "resources": resources}).encode()


def save(aws: Clients, bucket: str, key: str, data: bytes) -> None:
    aws("s3").put_object(Bucket=bucket, Key=key, Body=data, ContentType="application/json")
