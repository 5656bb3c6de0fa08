"""The deployed function: its own zip and configuration, on the Python of its runtime, in a process apart."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.e2e.cloudformation import deployed_zip
from tests.e2e.programs import TOOLS
from tfstate_guard_cli.sandbox.cloud import FAKE_ENVIRONMENT
from tfstate_guard_cli.sandbox.mapping import deliver_batch


class Function:
    def __init__(self, aws, name, folder):
        self._sqs = aws("sqs")
        self._configuration = aws("lambda").get_function_configuration(FunctionName=name)
        self._log = folder / "function.log"
        self.code = folder / "task"
        self.errors = []
        self._one_at_a_time = threading.Lock()
        deployed_zip(name).extractall(self.code)

    def log(self):
        return self._log.read_text()

    def records(self):
        """The structured log lines and metrics so far."""
        lines = self.log().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]

    def invoke(self, event):
        """Only while it is started."""
        with self._one_at_a_time:
            print(json.dumps(event), file=self._process.stdin, flush=True)
            answer = json.loads(self._process.stdout.readline() or '{"error": "The process ended."}')
        if "error" in answer:
            self.errors.append(answer["error"])
            raise RuntimeError(answer["error"])
        return answer["result"]

    @contextmanager
    def started(self):
        with self._log.open("w") as log, self._start(log) as self._process:
            yield self

    @contextmanager
    def serving(self, queue_url):
        stopping = threading.Event()
        with self.started():

            def invoke(event):
                return {} if stopping.is_set() else self.invoke(event)

            def poll():
                while not stopping.is_set():
                    deliver_batch(self._sqs, queue_url, invoke)

            poller = threading.Thread(target=poll, daemon=True)
            poller.start()
            try:
                yield self
            finally:
                stopping.set()
                self._process.kill()
                self._sqs.send_message(QueueUrl=queue_url, MessageBody="Ends the long poll.")
                poller.join()

    def _start(self, log):
        runtime = Path(__file__).with_name("lambda_runtime.py")
        python = TOOLS / "bin" / self._configuration["Runtime"]
        return subprocess.Popen(
            [python, "-I", "-S", "-B", "-u", runtime, json.dumps(self._configuration)],
            cwd=self.code,
            env={
                **FAKE_ENVIRONMENT,
                **self._configuration["Environment"]["Variables"],
                "AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"],
                "AWS_LAMBDA_FUNCTION_NAME": self._configuration["FunctionName"],
                "LAMBDA_TASK_ROOT": str(self.code),
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        )
