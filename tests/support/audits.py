"""Running `audit`."""

import json

from tests.support import cli


def run(*arguments, status=0):
    return cli.run("audit", *arguments, status=status)


def audit(key, *flags):
    return json.loads(run(key.address, "--json", *flags).stdout)


def statuses(key, *flags):
    return {each["address"].split(".")[1]: each["status"] for each in audit(key, *flags)["departed"]}
