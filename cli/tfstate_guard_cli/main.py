"""The `tfstate-guard` command."""

import typer

from tfstate_guard_cli.commands import checking, declaring, deploying, inspecting, recovering, trying

app = typer.Typer(
    help="Restores a lost Terraform or OpenTofu state in S3, and leaves a real destroy alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can print local variables, and so a state's secrets.
    rich_markup_mode=None,
)
for group in (trying, deploying, checking, inspecting, recovering, declaring):
    app.add_typer(group.app)
