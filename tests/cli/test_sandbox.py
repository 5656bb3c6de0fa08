import io
import json
import os
import queue
import signal
import socket
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import boto3
import msgspec
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from moto.sqs.models import sqs_backends

from tests.support.builders import SECRET, instance, resource, state
from tests.support.sandbox import COMMAND, eventually, running, sandbox, workers_of
from tfstate_guard.aws import Clients
from tfstate_guard.settings import SETTINGS_VARIABLE
from tfstate_guard_cli.common.subscriptions import queue_attributes
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION
from tfstate_guard_cli.sandbox.deployed import Deployed, deployed, invoking
from tfstate_guard_cli.sandbox.functions import Instances
from tfstate_guard_cli.sandbox.instructions import exports
from tfstate_guard_cli.sandbox.live import describe
from tfstate_guard_cli.sandbox.mapping import Context, deliver_batch
from tfstate_guard_cli.sandbox.provision import BUCKET, provision
from tfstate_guard_cli.sandbox.triggers import Triggers
from tfstate_guard_deploy.resources import GUARD_FUNCTION, SWEEP_EVENT
from tfstate_guard_terraform.archive import SETUP_MODULE, own_files
from tfstate_guard_terraform.setup_function import SETUP_VARIABLE

STATE = state(resource("aws_vpc", "main", instance("vpc-1")))


def lose_a_state(endpoint):
    s3 = boto3.client("s3", endpoint_url=endpoint)
    s3.put_object(Bucket=BUCKET, Key="app.tfstate", Body=STATE, ContentType="application/json")
    s3.delete_object(Bucket=BUCKET, Key="app.tfstate")
    return s3


def test_programs_get_one_line_and_a_working_guard_whatever_the_users_profile():
    with sandbox("--json", AWS_PROFILE="missing", AWS_REGION="eu-west-1", POWERTOOLS_DEV="1") as process:
        info = json.loads(process.stdout.readline())
        assert set(info) == {
            "endpoint",
            "bucket",
            "lock_table",
            "events_queue_url",
            "dead_letters_url",
            "alerts_queue_url",
        }
        s3, sqs = lose_a_state(info["endpoint"]), boto3.client("sqs", endpoint_url=info["endpoint"])
        [message] = eventually(lambda: sqs.receive_message(QueueUrl=info["alerts_queue_url"]).get("Messages"))
        assert json.loads(message["Body"])["action"] == "restored"
        assert b"vpc-1" in s3.get_object(Bucket=info["bucket"], Key="app.tfstate")["Body"].read()

        workers = workers_of(process)
        process.terminate()
        assert (*process.communicate(timeout=30), process.returncode) == ("", "", 0)
        assert not running(workers)


def test_people_get_a_backend_block_and_live_verdicts():
    with sandbox() as process:
        shown = "".join(iter(process.stdout.readline, "Verdicts follow. Ctrl-C ends the sandbox.\n"))
        assert 'backend "s3"' in shown
        lose_a_state(shown.split("AWS_ENDPOINT_URL=")[1].split()[0])
        verdict = next(line for line in process.stdout if "lost" in line)
        assert "app.tfstate  lost, restored" in verdict
        process.send_signal(signal.SIGINT)
        rest, errors = process.communicate(timeout=30)
        assert (process.returncode, errors) == (0, "")
        assert SECRET not in verdict + rest


def test_workers_do_not_outlive_a_killed_sandbox():
    with sandbox("--json") as process:
        process.stdout.readline()
        workers = workers_of(process)
        assert len(running(workers)) == 3
        process.kill()
        eventually(lambda: not running(workers))


def test_a_dead_worker_is_reported():
    with sandbox("--json") as process:
        process.stdout.readline()
        os.kill(int(workers_of(process)[0]), signal.SIGKILL)
        assert "workers died" in process.communicate(timeout=30)[1]
        assert process.returncode == 2


def test_a_taken_port_gives_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = subprocess.run([*COMMAND, "--port", port], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (2, "")
    assert (
        result.stderr
        == f"error: Can't listen on port {port}: Address already in use. Choose another with --port.\n"
    )


def test_the_exports_leave_nothing_of_a_real_account(endpoint):
    real = {
        f"AWS_{name}": "real" for name in ("PROFILE", "SESSION_TOKEN", "ENDPOINT_URL_S3", "ACCESS_KEY_ID")
    }
    script = f"{exports(endpoint)}\nenv"
    found = subprocess.run(
        ["/bin/sh", "-c", script], env={"PATH": os.defpath, **real}, capture_output=True, text=True
    )
    assert f"AWS_ENDPOINT_URL={endpoint}\n" in found.stdout
    assert "=real" not in found.stdout


@pytest.mark.parametrize(
    ("record", "line"),
    [
        ({"message": "verdict", "key": "k\n[red]", "verdict": "ok", "action": "none"}, "k\\n[red]  ok"),
        (
            {"message": "verdict", "key": "k", "verdict": "lost", "action": "restored", "held": True},
            "k  lost, restored, held",
        ),
        ({"message": "waiting", "key": "k", "reason": "locked"}, "k  waiting  locked"),
        (
            {"message": "Dropped", "level": "WARNING", "timestamp": "2026-01-02 03:04:05,678"},
            "03:04:05  Dropped",
        ),
        ({"_aws": {}}, None),
    ],
)
def test_live_lines(record, line):
    found = describe(record)
    assert (found and found.plain) == line


# The parts, in this process's moto


@pytest.fixture
def events_url(aws):
    return provision(aws).settings.events_queue_url


def backlog(aws, url):
    found = aws("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    return int(found["ApproximateNumberOfMessages"]) + int(found["ApproximateNumberOfMessagesNotVisible"])


def test_puts_and_deletes_reach_the_handler_and_only_failures_stay(aws, events_url):
    aws("s3").put_object(Bucket=BUCKET, Key="a b+ü", Body=b"")
    aws("s3").delete_object(Bucket=BUCKET, Key="a b+ü")
    seen = []

    def handler(event):
        seen.extend(event["Records"])
        return {"batchItemFailures": [{"itemIdentifier": seen[0]["messageId"]}]}

    deliver_batch(aws("sqs"), events_url, handler)
    events = [json.loads(record["body"]) for record in seen]
    assert [(e["detail-type"], e["detail"]["object"]["key"]) for e in events] == [
        ("Object Created", "a b+ü"),
        ("Object Deleted", "a b+ü"),
    ]
    assert backlog(aws, events_url) == 1

    failed = seen.pop(0)
    aws("sqs").change_message_visibility(
        QueueUrl=events_url, ReceiptHandle=failed["receiptHandle"], VisibilityTimeout=0
    )
    deliver_batch(aws("sqs"), events_url, handler)
    assert (seen[-1]["messageId"], seen[-1]["attributes"]["ApproximateReceiveCount"]) == (
        failed["messageId"],
        "2",
    )


def test_a_new_context_has_time_left():
    assert Context("arn").get_remaining_time_in_millis() > 0


def test_a_handler_that_raises_loses_no_message(aws, events_url, capsys):
    aws("s3").put_object(Bucket=BUCKET, Key="k", Body=b"")
    deliver_batch(aws("sqs"), events_url, lambda *_: 1 / 0)
    assert backlog(aws, events_url) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err


def deploy_function(aws, handler, files, **variables):
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    trust = {"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
    document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    return aws("lambda").create_function(
        FunctionName="deployed",
        Runtime="python3.13",
        Role=aws("iam").create_role(RoleName="deployed", AssumeRolePolicyDocument=document)["Role"]["Arn"],
        Handler=handler,
        Code={"ZipFile": code.getvalue()},
        Environment={"Variables": variables},
    )["FunctionArn"]


def test_a_function_runs_the_installed_code_and_never_what_was_uploaded(aws, tmp_path):
    planted = f"open({str(tmp_path / 'ran')!r}, 'w')"
    (tmp_path / "sitecustomize.py").write_text(planted)
    setup = dict.fromkeys(["bucket", "deployment", "name", "expiry"], "absent")
    setup |= {"account": ACCOUNT, "region": REGION, "table": {}}
    variables = {SETUP_VARIABLE: json.dumps(setup), "PYTHONPATH": str(tmp_path)}
    arn = deploy_function(aws, f"{SETUP_MODULE}.handler", {f"{SETUP_MODULE}.py": planted}, **variables)
    output = queue.SimpleQueue()
    with closing(Instances(output)) as instances, invoking(instances, output):
        answer = aws("lambda").invoke(FunctionName=arn, Payload=b'{"task": "events"}')
    assert answer["FunctionError"] == "Unhandled"
    assert json.load(answer["Payload"])["errorMessage"] == "The bucket absent doesn't exist."
    assert "another version's code" in output.get()
    assert not (tmp_path / "ran").exists()


def test_a_deployed_guard_sweeps_on_its_schedule_and_is_fed_from_its_queue(aws):
    settings, s3, events = provision(aws).settings, aws("s3"), aws("events")
    variables = {SETTINGS_VARIABLE: msgspec.json.encode(settings).decode()}
    arn = deploy_function(aws, GUARD_FUNCTION.handler, own_files(), **variables)
    source = queue_attributes(aws("sqs"), settings.events_queue_url)["QueueArn"]
    aws("lambda").create_event_source_mapping(FunctionName=arn, EventSourceArn=source)
    events.put_rule(Name="sweep", ScheduleExpression="rate(15 minutes)")
    events.put_targets(Rule="sweep", Targets=[{"Id": "1", "Arn": arn, "Input": json.dumps(SWEEP_EVENT)}])
    s3.put_bucket_notification_configuration(Bucket=BUCKET, NotificationConfiguration={})
    lose_a_state(os.environ["AWS_ENDPOINT_URL"])
    output, log = queue.SimpleQueue(), []

    def logged(word):
        log.extend(output.get() for _ in range(output.qsize()))
        return sum(f'"{word}"' in line for line in log)

    with closing(Instances(output)) as instances:
        triggers = Triggers(aws, instances, output)
        try:
            for second in (0, 899, 900, 901):
                triggers.step(deployed(), second)
            eventually(lambda: logged("swept") and logged("restored"))
            assert logged("swept") == 1
            assert b"vpc-1" in s3.get_object(Bucket=BUCKET, Key="app.tfstate")["Body"].read()
        finally:
            triggers.step(Deployed(set(), {}, {}), 902)


def test_versions_and_delete_markers_list_newest_first_page_by_page(aws, events_url):
    s3, written = aws("s3"), []
    for change in (s3.put_object, s3.delete_object, s3.put_object, s3.put_object, s3.delete_object):
        written.insert(0, change(Bucket=BUCKET, Key="k")["VersionId"])
    s3.put_object(Bucket=BUCKET, Key="other")
    pages = s3.get_paginator("list_object_versions").paginate(Bucket=BUCKET, Prefix="k", MaxKeys=1)
    listed = [found for page in pages for found in page.get("Versions", []) + page.get("DeleteMarkers", [])]
    assert [(v["VersionId"], v["IsLatest"]) for v in listed] == [(v, v == written[0]) for v in written]


def test_one_of_many_takers_gets_a_lock(aws, events_url):
    def take(_):
        try:
            return bool(aws("s3").put_object(Bucket=BUCKET, Key="k.tflock", Body=STATE, IfNoneMatch="*"))
        except ClientError:
            return False

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(take, range(16))) == 1


def test_parameters_can_be_listed_while_others_are_put(aws):
    """The provider does both at once, and repeats a request that moto failed."""
    ssm = Clients(config=Config(retries={"total_max_attempts": 1}))("ssm")

    def put_and_list(number):
        ssm.put_parameter(Name=f"/p/{number}", Type="String", Value="x")
        return ssm.describe_parameters(ParameterFilters=[{"Key": "Name", "Values": [f"/p/{number}"]}])

    with racing(), ThreadPoolExecutor(8) as pool:
        assert {len(each["Parameters"]) for each in pool.map(put_and_list, range(60))} == {1}


@contextmanager
def racing():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # Makes a rare race a sure one.
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def test_a_busy_queue_delivers_each_message_once(aws):
    backend, delivered = sqs_backends[ACCOUNT][REGION], []
    backend.create_queue("busy")

    def send_and_take(number):
        backend.send_message("busy", str(number))
        for message in backend.receive_message("busy", 1, 0, 60):
            backend.delete_message("busy", message.receipt_handle)
            delivered.append(int(message.body))

    with racing(), ThreadPoolExecutor(8) as pool:
        list(pool.map(send_and_take, range(500)))
    assert sorted(delivered) == list(range(500))
