"""The CDK constructs. `python -m tfstate_guard_cdk` is an app with one stack that holds a `StateGuard`."""

import sys

try:
    from tfstate_guard_cdk._guard import StateGuard
    from tfstate_guard_cdk._probe_role import ProbeRole
except ModuleNotFoundError as error:
    error.msg += ". Install tfstate-guard again with its [cdk] extra."
    if __name__ in sys.orig_argv:  # `python -m` imports the package before __main__ can catch anything.
        sys.exit(f"error: {error}")
    raise

__all__ = ["ProbeRole", "StateGuard"]
