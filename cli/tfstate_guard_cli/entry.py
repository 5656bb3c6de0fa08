"""Where the programs start. To pass a command on, or to print the overview, it imports next to nothing."""

import os
import sys

_RUN_SWITCHES = ("--strict", "--accept-deleted", "--accept-duplicates")


def main() -> None:
    words = sys.argv[1:]
    if words == ["--help"]:
        from tfstate_guard_cli.overview import overview

        print(overview())
    else:
        _start(words)


def as_terraform() -> None:
    """For tools that take the path of one binary. The flags then come from the environment."""
    _start(["run", "--", "terraform", *sys.argv[1:]])


def as_tofu() -> None:
    _start(["run", "--", "tofu", *sys.argv[1:]])


def _start(words: list[str]) -> None:
    command = _under_run(words)
    if command and os.name == "posix" and not {"apply", "destroy"} & set(command):
        import signal

        usual = signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which is inherited.
        try:
            os.execvp(command[0], command)  # noqa: S606
        except (OSError, ValueError):  # `run` says why.
            signal.signal(signal.SIGPIPE, usual)
    from tfstate_guard_cli.main import app

    app(words)


def _under_run(words: list[str]) -> list[str]:
    """The program's own command line. Empty for another command, or for a flag that `run` must answer."""
    rest = words[1:] if words[:1] == ["run"] else []
    while rest and rest[0].startswith("-"):
        flag = rest.pop(0)
        if flag == "--":
            break
        if flag == "--role-arn":
            del rest[:1]
        elif not (flag in _RUN_SWITCHES or flag.startswith("--role-arn=")):
            return []
    return rest
