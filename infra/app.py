"""What cdk.json runs. An installed package offers the same app as `python -m tfstate_guard_cdk`."""

try:
    from tfstate_guard_cdk.__main__ import main
except ModuleNotFoundError as error:
    raise SystemExit(f"error: {error}") from None

main()
