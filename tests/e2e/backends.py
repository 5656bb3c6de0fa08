"""Each way to set up a backend, tried on a guard that was told nothing but its bucket."""

from tests.e2e.terraform import Project
from tests.support.tables import new_table


def restores_under_every_backend(aws, guard, folder, program="terraform"):
    key = aws("kms").create_key()["KeyMetadata"]["Arn"]
    backends = {
        "file": {"use_lockfile": "true"},
        "table": {"dynamodb_table": guard.lock_table},
        "both": {"use_lockfile": "true", "dynamodb_table": f"{guard.bucket}-newer"},
        "none": {},
        "kms": {"use_lockfile": "true", "encrypt": "true", "kms_key_id": key},
    }
    for name, backend in backends.items():
        if name == "both":
            new_table(aws, backend["dynamodb_table"])
        (place := folder / f"{guard.bucket.replace('.', '-')}-{name}").mkdir()
        project = Project(place, program, guard.bucket, **backend)
        project.run("apply", "-auto-approve")
        assert guard.finish_pending() == []

        aws("s3").delete_object(Bucket=guard.bucket, Key=project.key)
        assert [(alert["action"], alert["held"]) for alert in guard.finish_pending()] == [("restored", True)]
        assert "tfstate-guard" in project.run("plan", status=1)
        guard.cli("release", project.address, "--yes")

        assert project.plans_no_changes(), name
        head = aws("s3").head_object(Bucket=guard.bucket, Key=project.key)
        assert (head.get("SSEKMSKeyId"), guard.finish_pending()) == (backend.get("kms_key_id"), [])
