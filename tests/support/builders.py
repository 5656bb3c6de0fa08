"""Small states, as Terraform lays them out."""

import json

SECRET = "hunter2-7Hq2"
PROVIDER = 'provider["registry.terraform.io/hashicorp/aws"]'


def instance(id=None, arn=None, **fields):
    return {**fields, "schema_version": 0, "attributes": {"id": id, "arn": arn, "password": SECRET}}


def resource(kind, name, *instances, mode="managed", **fields):
    return {**fields, "mode": mode, "type": kind, "name": name, "provider": PROVIDER, "instances": instances}


def state(*resources, **fields):
    header = {"version": 4, "terraform_version": "1.15.5", "serial": 3, "lineage": "lineage-1"}
    return json.dumps({**header, "resources": resources, **fields}, indent=2, ensure_ascii=False).encode()


def encrypted(size=2000):
    fields = {"meta": {}, "encrypted_data": "A" * size, "encryption_version": "v0"}
    return json.dumps({"serial": 3, "lineage": "lineage-1", **fields}).encode()
