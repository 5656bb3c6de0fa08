import json
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from hashlib import sha256
from importlib.resources import files

from tests.probes.models import LOOKUPS, MODELS, example, model_of
from tfstate_guard.probes.policy import ADDED_CALLS, added_grants, first_grants, iam_statements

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
    autoscaling:DescribeLifecycleHooks logs:DescribeSubscriptionFilters
    elasticloadbalancing:DescribeRules events:ListTargetsByRule glue:GetConnection* glue:GetJob*
    glue:GetTable* kinesis:GetRecords kms:Decrypt lambda:GetFunction* lambda:ListFunctions
    lambda:ListVersionsByFunction logs:FilterLogEvents logs:GetLogEvents s3:GetObject* s3:GetBucketPolicy
    s3express:CreateSession events:*ApiDestination* events:DescribeConnection pipes:DescribePipe
    scheduler:GetSchedule secretsmanager:*GetSecretValue sns:GetSubscriptionAttributes
    sns:ListSubscriptions* sqs:ReceiveMessage ssm:DescribeAssociation ssm:GetDocument ssm:GetParameter*
    sts:* wafv2:Get*
""".split()  # noqa: SIM905
# They only start like the calls that show a function's environment.
OF_A_FUNCTION = ["lambda:GetFunctionEventInvokeConfig", "lambda:GetFunctionUrlConfig"]
# It shows an endpoint, but only to a caller who has the subscription's random ARN. The role can list none.
BY_RANDOM_ARN = ["sns:GetSubscriptionAttributes"]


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
        re.fullmatch(r"[a-z0-9-]+:(GET|(Describe|Get|BatchGet|List|Search)\w+)", action) for action in ACTIONS
    )


def test_it_reads_no_secret():
    suspect = [action for action in ACTIONS if any(fnmatchcase(action, bad) for bad in READS_SECRETS)]
    assert suspect == OF_A_FUNCTION + BY_RANDOM_ARN
    for lookup in LOOKUPS.values():
        if lookup.action in OF_A_FUNCTION:
            assert not re.search("Environment|Code", str(example(model_of(lookup).output_shape)))


def test_api_gateway_is_open_only_at_the_listings_that_are_called():
    """Even where a stage or anything else is named like one of them."""
    (statement,) = [found for found in iam_statements("${Token[1]}") if "apigateway:GET" in found["Action"]]
    patterns = [arn.removeprefix("arn:${Token[1]}:apigateway:*::") for arn in statement["Resource"]]

    def is_open(uri, name):
        path = re.sub(r"\{(restapi_id|apiId)}", "a1b2c3d4e5", uri.removeprefix("/v2"))
        return any(fnmatchcase(re.sub(r"\{.*?}", name, path), pattern) for pattern in patterns)

    models = [MODELS.get_service_model(service) for service in ("apigateway", "apigatewayv2")]
    requests = [model.operation_model(name).http for model in models for name in model.operation_names]
    uris = {request["requestUri"] for request in requests if request["method"] == "GET"}
    names = [pattern.rpartition("/")[2] for pattern in patterns]
    called = {model_of(c).http["requestUri"] for c in LOOKUPS.values() if c.action == "apigateway:GET"}
    assert {uri for uri in uris if any(is_open(uri, name) for name in names)} - called == {
        "/v2/domainnames",  # The same domains.
        # One mapping, if it is named like the listing. Neither kind holds a secret.
        "/domainnames/{domain_name}/basepathmappings/{base_path}",
        "/v2/domainnames/{domainName}/apimappings/{apiMappingId}",
        "/v2/domainnames/{domainName}/routingrules/{routingRuleId}",
    }
    assert all(is_open(uri, "any") for uri in called)


def test_the_first_grants_are_those_that_the_releases_deployed():
    """If this fails for a new call, add that to the end of ADDED_CALLS."""
    assert (
        sha256(json.dumps(iam_statements("aws", first_grants())).encode()).hexdigest()[:16]
        == "a8a00f6cbd5ae801"
    )
    assert len(set(ADDED_CALLS)) == len(ADDED_CALLS) == len(added_grants())


def test_synthesizing_it_needs_no_boto3():
    code = "import sys, tfstate_guard.probes.policy; sys.exit('botocore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
