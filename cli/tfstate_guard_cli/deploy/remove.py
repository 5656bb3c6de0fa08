"""`remove`. Deleting a stack takes only CloudFormation, so it needs neither Node nor CDK."""

from botocore.exceptions import WaiterError

from tfstate_guard.aws import Clients
from tfstate_guard.errors import UserError
from tfstate_guard.queries.standing import standings
from tfstate_guard.text import command_line
from tfstate_guard_cli.common.connect import clients_for, find_guard
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import Manner, warn
from tfstate_guard_cli.deploy.stack import Stack, find_stack
from tfstate_guard_deploy.options import read_options


def remove(address: str, manner: Manner) -> None:
    bucket = read_options({"bucket": address}).bucket
    aws = clients_for(bucket)
    if (stack := find_stack(aws, bucket)) is None:
        raise UserError(f"This account has no guard for {bucket} in {aws.session.region_name}.")
    with Meter("Looking for holds") as meter:
        guard = find_guard(aws, bucket, to_replace=True)
        holds = [state.key for state in standings(guard, "", meter, warn) if state.hold] if guard else []
    ledger = stack.outputs.get("LedgerTable")
    plan = [f"Delete the stack {stack.name}, with its subscriptions and logs. No state is touched."]
    if ledger:
        plan.append(f"The table {ledger} stays, as the record of incidents.")
    if holds:
        plan.append("Warning: the guard holds these states. They stay held until you run:")
    plan += ("  " + command_line("release", f"s3://{bucket}/{key}") for key in holds)
    manner.confirm(plan)
    if not manner.dry_run:
        _delete(aws, stack)
    result = {"stack": stack.name, "removed": not manner.dry_run, "ledger": ledger, "holds": holds}
    words = "Nothing was changed." if manner.dry_run else f"s3://{bucket} is no longer guarded."
    manner.report(result, words)


def _delete(aws: Clients, stack: Stack) -> None:
    cloudformation = aws("cloudformation")
    cloudformation.delete_stack(StackName=stack.id)
    try:
        with Meter(f"Deleting {stack.name}"):
            cloudformation.get_waiter("stack_delete_complete").wait(
                StackName=stack.id, WaiterConfig={"Delay": 5, "MaxAttempts": 360}
            )
    except WaiterError:
        (found,) = cloudformation.describe_stacks(StackName=stack.id)["Stacks"]
        cause = found.get("StackStatusReason", found["StackStatus"])
        raise UserError(f"The stack {stack.name} is not deleted: {cause}") from None
