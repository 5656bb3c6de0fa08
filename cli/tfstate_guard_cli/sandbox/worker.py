"""One instance of a Lambda function: a real handler, in a process of its own.

It takes an event per line on stdin, gives an answer per line on stdout, and logs to stderr. However its
parent ends, even by SIGKILL, stdin closes and so it ends too.
"""

import importlib
import json
import sys
import traceback

from tfstate_guard_cli.sandbox.mapping import Context

READY = "ready"


def main(handler_name: str, function_arn: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    module, _, name = handler_name.rpartition(".")
    handler = getattr(importlib.import_module(module), name)
    print(READY, file=answers, flush=True)
    for line in sys.stdin:
        try:
            answer = {"result": handler(json.loads(line), Context(function_arn))}
        except Exception as error:
            traceback.print_exc()
            answer = {"error": {"errorType": type(error).__name__, "errorMessage": str(error)}}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
