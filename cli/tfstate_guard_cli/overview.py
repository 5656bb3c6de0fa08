"""What `tfstate-guard --help` prints. It is plain data, so that printing it loads no command."""

GROUPS = {
    "Every day, and after an alert": {
        "status": "List what needs a person, and each state's holds and locks.",
        "fix": "Put this folder's state right, through to a clean plan.",
        "show": "Tell what happened in an incident, and what to run.",
        "run": "Run terraform or tofu, and guard the apply itself.",
    },
    "Decide by hand, without the configuration": {
        "release": "End the guard's hold on a state, and keep its restore.",
        "undo": "Take a restore back, and end any hold.",
        "restore": "Put an earlier version back, whole or in part.",
        "resolve": "Close an incident that needs no more work.",
    },
    "Look into states": {
        "history": "List a state's versions, and who wrote each.",
        "diff": "Show which objects differ between two states.",
        "find": "Say which state tracks an object.",
        "audit": "List what a state once tracked and left behind.",
        "report": "Write one HTML page about a bucket's states.",
    },
    "Announce a change that could look like a loss": {
        "expect": "Declare a plan before you apply it.",
        "allow": "Let objects be removed by hand for a while.",
        "withdraw": "End what was declared or allowed.",
    },
    "Try the guard": {
        "demo": "Play its stories on a local imitation of AWS.",
        "sandbox": "Run it there, for your own terraform.",
        "backtest": "Show what it would have done in a bucket's past.",
        "probes": "List the resource types that it can check in AWS.",
    },
    "Set it up": {
        "module": "Write a Terraform module that deploys the guard.",
        "deploy": "Deploy, change or upgrade a guard with CDK.",
        "doctor": "Check for anything that keeps the guard from working.",
        "subscribe": "Send alerts to a person or a program.",
        "unsubscribe": "Stop sending them there.",
        "subscriptions": "List who gets which alerts.",
        "probe-role": "Print the template of its role for other accounts.",
        "remove": "Take a guard that CDK deployed off its bucket.",
    },
}


def overview() -> str:
    lines = [
        "Usage: tfstate-guard COMMAND [ARGS]...",
        "",
        "Restores a lost Terraform or OpenTofu state in S3, and leaves a real destroy",
        "alone.",
    ]
    for title, commands in GROUPS.items():
        lines += ["", f"{title}:", *(f"  {name:15}{summary}" for name, summary in commands.items())]
    ending = "`tfstate-guard COMMAND --help` has examples. `--version` prints the version."
    return "\n".join([*lines, "", ending])
