"""A bucket with the stack deployed on it, as its users see it."""

import json
import os
import platform
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.e2e.cloudformation import DeployedStack
from tests.e2e.function import Function
from tests.e2e.programs import ROOT, TOOLS, cdk, cdk_environment, run
from tfstate_guard_deploy.options import stack_name

SECOND_ACCOUNT = "222222222222"
_PATIENCE_SECONDS = 180


class Guard:
    def __init__(self, aws, folder, bucket):
        """Makes only what a user has beforehand: a versioned bucket and a lock table."""
        self.ended = []  # The ids of the follow-ups.
        self._aws, self.folder = aws, folder
        self.command = Path(sys.executable).with_name("tfstate-guard")
        self.bucket, self.lock_table = bucket, f"{bucket}-locks"
        aws("s3").create_bucket(Bucket=bucket)
        aws("s3").put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
        aws("dynamodb").create_table(
            TableName=self.lock_table,
            KeySchema=[{"AttributeName": "LockID", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "LockID", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )

    def deploy(self, **settings):
        """`cdk deploy` in the checkout, for this machine's processor."""
        settings = {
            "bucket": self.bucket,
            "emails": "ops@example.com",
            "architecture": platform.machine(),
        } | settings
        context = [word for name, value in settings.items() for word in ("-c", f"{name}={value}")]
        self._cdk("deploy", *context, "--require-approval", "never", "--output", self.folder / "cdk.out")
        self.attach()

    def deploy_with(self, programs, *flags):
        """`tfstate-guard deploy` of an installed package, which then serves `cli` too."""
        self.command = programs / "tfstate-guard"
        run(
            *(self.command, "deploy", f"s3://{self.bucket}", "--yes"),
            *("--email", "ops@example.com", "--architecture", platform.machine(), *flags),
            cwd=self.folder,
            env=cdk_environment(self.folder, f"{programs}{os.pathsep}{TOOLS / 'bin'}"),
        )
        self.attach()

    def attach(self):
        """Complete the stack that has just been deployed, and listen to it."""
        self.stack = DeployedStack(self._aws, stack_name(self.bucket))
        self._mail, self._alerts = Inbox(self._aws, f"{self.bucket}-mail"), Inbox(self._aws, self.bucket)
        self.stack.create_skipped_resources(self._mail.arn)
        self._aws("sns").subscribe(
            TopicArn=self.stack.outputs["JsonTopicArn"], Protocol="sqs", Endpoint=self._alerts.arn
        )
        self.function = Function(self._aws, self.stack.outputs["FunctionName"], self.folder)

    def destroy(self):
        self._cdk("destroy", "--force", "--app", self.folder / "cdk.out")

    def running(self):
        return self.function.serving(self.stack.outputs["EventsQueueUrl"])

    @contextmanager
    def losing_events(self):
        configure = self._aws("s3").put_bucket_notification_configuration
        configure(Bucket=self.bucket, NotificationConfiguration={})
        try:
            yield
        finally:
            configure(Bucket=self.bucket, NotificationConfiguration={"EventBridgeConfiguration": {}})

    def finish_pending(self):
        """Wait until the guard has nothing left to do. Return the alerts since the last call."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._messages("EventsQueueUrl") and not self.function.errors:
            assert time.monotonic() < deadline, f"The guard is still busy:\n{self.function.log()}"
            time.sleep(0.2)
        assert not self.function.errors, f"{self.function.errors[0]}\n{self.function.log()}"
        assert not self._messages("DeadLettersUrl")
        messages = [json.loads(notification["Message"]) for notification in self._alerts.take()]
        self.ended += [message["id"] for message in messages if message.get("event") == "ended"]
        return [message for message in messages if message.get("event") != "ended"]

    def mail(self):
        """What the `emails` got since the last call, each with a Subject and a Message."""
        return self._mail.take()

    def cli(self, *arguments, status=0):
        return run(self.command, *arguments, cwd=self.folder, status=status)

    def _cdk(self, *arguments):
        cdk(*arguments, cwd=ROOT, home=self.folder)

    def _messages(self, output):
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        # The two are counted one after the other, so a message that changes sides can be missed once.
        looks = [
            self._aws("sqs").get_queue_attributes(QueueUrl=self.stack.outputs[output], AttributeNames=counts)
            for _ in range(3)
        ]
        return max(sum(map(int, look["Attributes"].values())) for look in looks)


class Inbox:
    def __init__(self, aws, name):
        self._sqs = aws("sqs")
        self._url = self._sqs.create_queue(QueueName=name)["QueueUrl"]
        found = self._sqs.get_queue_attributes(QueueUrl=self._url, AttributeNames=["QueueArn"])
        self.arn = found["Attributes"]["QueueArn"]

    def take(self):
        taken = []
        while messages := self._sqs.receive_message(QueueUrl=self._url).get("Messages"):
            taken.append(json.loads(messages[0]["Body"]))
            self._sqs.delete_message(QueueUrl=self._url, ReceiptHandle=messages[0]["ReceiptHandle"])
        return taken
