"""The app: `cdk deploy --app "python -m tfstate_guard_cdk" -c bucket=NAME`."""

import sys

from tfstate_guard_deploy.bundle import BundlingError
from tfstate_guard_deploy.options import SettingError, options_from_context


def main() -> None:
    try:
        from aws_cdk import App

        from tfstate_guard_cdk._stack import GuardStack
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. Install tfstate-guard again with its [cdk] extra.")

    app = App()
    try:
        GuardStack(app, options_from_context(app.node.get_all_context()))
    except (SettingError, BundlingError) as error:
        sys.exit(f"error: {error}")
    app.synth()


if __name__ == "__main__":
    main()
