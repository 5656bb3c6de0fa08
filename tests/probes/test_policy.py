import json
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from importlib.resources import files

import pytest

from tests.probes.test_catalogue import LOOKUPS, model_of
from tfstate_guard.probes.policy import iam_statements

STATEMENTS = iam_statements("aws")
ACTIONS = [action for statement in STATEMENTS for action in statement["Action"]]
READS_SECRETS = """
    acm:ExportCertificate aps:DescribeScraper athena:*GetNamedQuery athena:GetQueryResults
    autoscaling:DescribeLaunchConfigurations cloudformation:DescribeStacks cloudformation:DescribeStackSet
    cloudformation:DescribeStackInstance cloudformation:GetTemplate* cloudformation:GetResource
    cloudfront:GetDistribution* cloudfront:ListDistributions* codecommit:GetFile
    cognito-idp:DescribeUserPoolClient cognito-idp:DescribeIdentityProvider cognito-idp:ListUsers*
    config:DescribeOrganizationConformancePacks dynamodb:*GetItem dynamodb:Query dynamodb:Scan
    ec2:DescribeInstanceAttribute ec2:DescribeLaunchTemplateVersions ec2:DescribeVpnConnections
    ec2:GetConsole* ec2:GetLaunchTemplateData ec2:GetPasswordData ecr:GetAuthorizationToken
    ecr:BatchGetImage ecs:DescribeTask* eks:DescribeAddon eks:DescribeCluster
    elasticloadbalancing:DescribeRules events:ListTargetsByRule glue:GetConnection* glue:GetJob*
    glue:GetTable* kinesis:GetRecords kms:Decrypt lambda:GetFunction* lambda:ListFunctions
    lambda:ListVersionsByFunction logs:FilterLogEvents logs:GetLogEvents s3:GetObject* s3:GetBucketPolicy
    s3express:CreateSession events:*ApiDestination* events:DescribeConnection pipes:DescribePipe
    scheduler:GetSchedule secretsmanager:*GetSecretValue sns:GetSubscriptionAttributes
    sns:ListSubscriptions* sqs:ReceiveMessage ssm:DescribeAssociation ssm:GetDocument ssm:GetParameter*
    sts:* wafv2:Get*
""".split()  # noqa: SIM905


def test_it_allows_every_call_of_the_catalogue_and_no_other():
    assert sorted(ACTIONS) == sorted({lookup.action for lookup in LOOKUPS.values()})


def test_each_action_is_under_the_name_that_its_service_signs_with():
    for lookup in LOOKUPS.values():
        signed_as = model_of(lookup).service_model.signing_name
        prefix = lookup.action.partition(":")[0].replace("s3express", "s3")  # Chosen by the bucket's name.
        assert prefix == {"monitoring": "cloudwatch"}.get(signed_as, signed_as)


def test_iam_knows_every_action():
    services = json.loads(files("cfnlint.data.AdditionalSpecs").joinpath("Policies.json").read_text())
    known = {f"{service}:{action}" for service, listed in services.items() for action in listed["Actions"]}
    assert [action for action in ACTIONS if action.lower() not in known] == []


def test_it_only_reads():
    assert all(
        re.fullmatch(r"[a-z0-9-]+:(GET|(Describe|Get|BatchGet|List)\w+)", action) for action in ACTIONS
    )


def test_it_reads_no_secret():
    assert [action for action in ACTIONS if any(fnmatchcase(action, bad) for bad in READS_SECRETS)] == []


def test_api_gateway_is_open_only_at_three_listings():
    (statement,) = [found for found in iam_statements("${Token[1]}") if "apigateway:GET" in found["Action"]]
    paths = ["/apis", "/domainnames", "/restapis"]
    assert statement["Resource"] == [f"arn:${{Token[1]}}:apigateway:*::{path}" for path in paths]
    called = {
        model_of(found).http["requestUri"] for found in LOOKUPS.values() if found.action == "apigateway:GET"
    }
    assert {path.removeprefix("/v2") for path in called} == set(paths)


@pytest.mark.parametrize("limit", [6144, 10240 - 3000], ids=["managed", "inline beside the guard's own"])
def test_it_fits_in_a_policy(limit):
    document = {"Version": "2012-10-17", "Statement": iam_statements("aws-us-gov")}
    assert len(json.dumps(document, separators=(",", ":"))) <= limit


def test_synthesizing_it_needs_no_boto3():
    code = "import sys, tfstate_guard.probes.policy; sys.exit('botocore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
