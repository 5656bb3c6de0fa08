"""Commands that check a guard, and choose who hears from it."""

from typing import Annotated

import typer

from tfstate_guard_cli.commands.flags import AsJson, BucketAddress
from tfstate_guard_cli.common.terminal import Manner

Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET", help="An email address, an https:// URL, a queue's ARN or URL, or a function's ARN."
    ),
]


def doctor(
    bucket: BucketAddress,
    drill: Annotated[
        bool, typer.Option("--drill", help="Also lose a scratch state, and time the restore and the alert.")
    ] = False,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, help="How long a drill waits.")] = 300,
    *,
    manner: Manner,
) -> None:
    """Check for what silently disarms the guard. Exits 1 on a problem.

    \b
    tfstate-guard doctor s3://acme-state
    tfstate-guard doctor s3://acme-state --drill
    """
    from tfstate_guard_cli.doctor import command

    command.doctor(bucket, timeout, manner, drill=drill)


def subscribe(
    bucket: BucketAddress,
    target: Target,
    severity: Annotated[
        str, typer.Option(metavar="info|warning|critical", help="The lowest that gets through.")
    ] = "warning",
    prefix: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Only keys that start with this. Repeatable.")
    ] = None,
    *,
    manner: Manner,
) -> None:
    """Send alerts to a person or a program. Run it again to change the filter.

    \b
    tfstate-guard subscribe s3://acme-state ops@example.com
    tfstate-guard subscribe s3://acme-state https://pager.example.com/sns --severity critical
    tfstate-guard subscribe s3://acme-state arn:aws:sqs:eu-west-1:111122223333:audit --prefix prod/
    """
    from tfstate_guard_cli.subscribe import command

    command.subscribe(bucket, target, severity, prefix or [], manner)


def unsubscribe(bucket: BucketAddress, target: Target, *, manner: Manner) -> None:
    """Stop sending alerts and alarms there.

    \b
    tfstate-guard unsubscribe s3://acme-state ops@example.com
    """
    from tfstate_guard_cli.subscribe import command

    command.unsubscribe(bucket, target, manner)


def subscriptions(bucket: BucketAddress, as_json: AsJson = False) -> None:
    """List who gets which alerts, and who has yet to confirm.

    \b
    tfstate-guard subscriptions s3://acme-state
    """
    from tfstate_guard_cli.subscribe import command

    command.show(bucket, as_json=as_json)
