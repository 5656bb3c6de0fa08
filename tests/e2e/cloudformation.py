"""Does what moto's CloudFormation skips or leaves to Docker, always from the deployed template."""

import io
import json
import uuid
import zipfile

from moto.awslambda.models import LambdaFunction, lambda_backends
from moto.cloudformation.custom_model import CustomModel
from moto.cloudformation.models import ChangeSet, cloudformation_backends
from moto.cloudformation.parsing import OutputMap, clean_json, get_model_map, resource_class_from_type

from tests.cdk.custom_resource import send, show_eventbridge_flag
from tests.e2e.stack_update import let_change_sets_be_deleted, update_in_place
from tfstate_guard.aws import Clients
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION


def complete_cloudformation(monkeypatch):
    apply = ChangeSet.apply

    def apply_with_outputs(change_set):
        stack = change_set.stack
        if change_set.change_set_type == "CREATE":
            apply(change_set)
        else:
            update_in_place(stack.resource_map, change_set.template_dict)
        stack.output_map = OutputMap(stack.resource_map, change_set.template_dict, stack.stack_id)

    monkeypatch.setattr(ChangeSet, "apply", apply_with_outputs)
    monkeypatch.setattr(LambdaFunction, "invoke", _refuse_to_invoke)
    monkeypatch.setattr(CustomModel, "create_from_cloudformation_json", _CustomResource)
    monkeypatch.setitem(get_model_map(), "AWS::CloudWatch::Alarm", _Alarm)
    let_change_sets_be_deleted(monkeypatch)
    show_eventbridge_flag(monkeypatch)


def _refuse_to_invoke(function, *_, **__):
    raise AssertionError(f"moto would run {function.function_name} in Docker.")


def deployed_zip(function):
    return zipfile.ZipFile(io.BytesIO(lambda_backends[ACCOUNT][REGION].get_function(function).code_bytes))


class _CustomResource(CustomModel):
    """Runs the deployed inline code in this process, whose boto3 stands in for that of Lambda's runtime."""

    def __init__(self, name, resource, _account, region, **details):
        super().__init__(region, str(uuid.uuid4()), details["LogicalId"], name)
        properties = resource["Properties"]
        code, module = deployed_zip(properties["ServiceToken"]), {}
        exec(code.read(code.namelist()[0]), module)
        self._handler = module["handler"]
        self._event = {
            "StackId": details["StackId"],
            "RequestId": self.request_id,
            "LogicalResourceId": self.logical_id,
            "ResourceProperties": properties,
        }
        answer = self._request("Create")
        self._event["PhysicalResourceId"] = answer["PhysicalResourceId"]
        self.set_data(answer["Data"])

    def delete(self, *_):
        self._request("Delete")

    def _request(self, kind):
        answer = send(self._handler, self._event | {"RequestType": kind})
        assert answer["Status"] == "SUCCESS", answer
        return answer


class _Alarm:
    """moto skips alarms, and then can't resolve the dashboard's references to them."""

    def __init__(self, name, properties):
        self.physical_resource_id, self._cloudwatch = name, Clients()("cloudwatch")
        self._cloudwatch.put_metric_alarm(AlarmName=name, **properties)

    @classmethod
    def create_from_cloudformation_json(cls, name, resource, *_, **__):
        return cls(name, resource["Properties"])

    def is_created(self):
        return True

    def get_cfn_attribute(self, name):
        (alarm,) = self._cloudwatch.describe_alarms(AlarmNames=[self.physical_resource_id])["MetricAlarms"]
        return alarm[f"Alarm{name}"]

    def delete(self, *_):
        self._cloudwatch.delete_alarms(AlarmNames=[self.physical_resource_id])


class DeployedStack:
    def __init__(self, aws, name):
        self._aws = aws
        (described,) = aws("cloudformation").describe_stacks(StackName=name)["Stacks"]
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in described["Outputs"]}
        self._moto = cloudformation_backends[ACCOUNT][REGION].get_stack(described["StackId"]).resource_map
        self._resources = aws("cloudformation").get_template(StackName=name)["TemplateBody"]["Resources"]

    def properties(self, kind):
        """Of each resource of this type, by logical id, with references resolved."""
        found = {name: r["Properties"] for name, r in self._resources.items() if r["Type"] == kind}
        return {name: clean_json(properties, self._moto) for name, properties in found.items()}

    def create_skipped_resources(self, mailbox_arn):
        """Mail goes to a queue. A skipped type that is not listed here is an error."""
        sns, sqs = self._aws("sns"), self._aws("sqs")

        def subscription(_, given):
            assert given["Protocol"] == "email"
            filtered = {"FilterPolicy": json.dumps(given["FilterPolicy"])} if "FilterPolicy" in given else {}
            sns.subscribe(
                TopicArn=given["TopicArn"], Protocol="sqs", Endpoint=mailbox_arn, Attributes=filtered
            )

        def topic_policy(_, given):
            for topic in given["Topics"]:
                policy = json.dumps(given["PolicyDocument"])
                sns.set_topic_attributes(TopicArn=topic, AttributeName="Policy", AttributeValue=policy)

        def queue_policy(_, given):
            for queue in given["Queues"]:
                sqs.set_queue_attributes(
                    QueueUrl=queue, Attributes={"Policy": json.dumps(given["PolicyDocument"])}
                )

        creators = {
            "AWS::SNS::Subscription": subscription,
            "AWS::SNS::TopicPolicy": topic_policy,
            "AWS::SQS::QueuePolicy": queue_policy,
        }
        for kind in {resource["Type"] for resource in self._resources.values()} - {"AWS::CDK::Metadata"}:
            if resource_class_from_type(kind) is None:
                for name, given in self.properties(kind).items():
                    creators[kind](name, given)
