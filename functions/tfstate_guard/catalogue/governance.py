"""Organizations, and the services that watch accounts."""

from typing import Any

from tfstate_guard.catalogue.entry import NOT_FOUND, Entries, Lookup, described, find, get, kept, kind, parent

_NO_ORGANIZATION = "AWSOrganizationsNotInUseException"
_NO_HUB = "InvalidAccessException: not subscribed to AWS Security Hub"
_DISABLING = ("DISABLE_IN_PROGRESS", "DISABLING_IN_PROGRESS", "DISABLED")


def _administrator(service: str, items: str, account: str, status: str) -> Lookup:
    return find(f"{service}:ListOrganizationAdminAccounts", account, items=items, dead={status: _DISABLING})


def _in_organization(name: str, **options: Any) -> Lookup:
    missing = (f"{name}NotFoundException", _NO_ORGANIZATION)
    return described("organizations", name, "Id", not_found=missing, **options)


TYPES: Entries = {
    "aws_accessanalyzer_analyzer": find(
        "accessanalyzer:ListAnalyzers", "name", {"type": "{type}"}, items="analyzers", created="createdAt"
    ),
    "aws_bedrock_model_invocation_logging_configuration": get(
        "bedrock:GetModelInvocationLoggingConfiguration", {}, "[loggingConfig][?@]"
    ),
    "aws_config_aggregate_authorization": kind(
        find("config:DescribeAggregationAuthorizations", {"AggregationAuthorizationArn": "{arn}"}),
        region=None,
    ),
    "aws_config_configuration_aggregator": find(
        "config:DescribeConfigurationAggregators",
        {"ConfigurationAggregatorName": "{name}"},
        same={"ConfigurationAggregatorArn": "{arn}"},
    ),
    # Describing the packs themselves shows their parameters.
    "aws_config_organization_conformance_pack": find(
        "config:DescribeOrganizationConformancePackStatuses",
        "OrganizationConformancePackName",
        dead={"Status": ("DELETE_SUCCESSFUL", "DELETE_IN_PROGRESS")},
    ),
    "aws_ebs_encryption_by_default": kind(
        # A destroy turns it off.
        get("ec2:GetEbsEncryptionByDefault", dead={"EbsEncryptionByDefault": "false"}),
        kept_if={"enabled": "false"},
        import_id="default",
    ),
    "aws_guardduty_detector": find("guardduty:ListDetectors", "@", items="DetectorIds"),
    "aws_guardduty_malware_protection_plan": find(
        "guardduty:ListMalwareProtectionPlans", "MalwareProtectionPlanId", next_page="NextToken"
    ),
    "aws_guardduty_organization_admin_account": _administrator(
        "guardduty", "AdminAccounts", "AdminAccountId", "AdminStatus"
    ),
    "aws_inspector2_delegated_admin_account": find(
        "inspector2:ListDelegatedAdminAccounts",
        {"accountId": "{account_id}"},
        items="delegatedAdminAccounts",
        dead={"status": _DISABLING},
    ),
    # Inspector as a whole, in the first of its accounts. An update changes its id, and leaves that on.
    "aws_inspector2_enabler": parent(
        get(
            "inspector2:BatchGetAccountStatus",
            {"accountIds": ["{account_ids.0}"]},
            "accounts[0]",
            dead={"state.status": ("DISABLED", "DISABLING")},
        )
    ),
    "aws_inspector2_member_association": find(
        "inspector2:ListMembers",
        {"accountId": "{account_id}"},
        items="members",
        dead={"relationshipStatus": ("REMOVED", "RESIGNED", "DELETED")},
        doubt="members[?relationshipStatus == 'DISABLED']",  # It may or may not be a member still.
    ),
    "aws_inspector2_organization_configuration": kept(import_id=()),  # A destroy only resets it.
    "aws_macie2_account": get(
        "macie2:GetMacieSession", not_found=(NOT_FOUND, "AccessDeniedException: Macie is not enabled")
    ),
    "aws_macie2_organization_admin_account": _administrator("macie2", "adminAccounts", "accountId", "status"),
    "aws_organizations_account": _in_organization(
        "Account", dead={"State || Status": ("SUSPENDED", "PENDING_CLOSURE", "CLOSED")}
    ),
    "aws_organizations_delegated_administrator": find(
        "organizations:ListDelegatedAdministrators",
        {"Id": "{account_id}"},
        {"ServicePrincipal": "{service_principal}"},
        not_found=_NO_ORGANIZATION,
    ),
    "aws_organizations_organization": find(
        "organizations:DescribeOrganization", "Id", not_found=_NO_ORGANIZATION
    ),
    "aws_organizations_organizational_unit": _in_organization("OrganizationalUnit"),
    "aws_securityhub_account": get("securityhub:DescribeHub", not_found=(NOT_FOUND, _NO_HUB)),
    "aws_securityhub_organization_admin_account": _administrator(
        "securityhub", "AdminAccounts", "AccountId", "Status"
    ),
    "aws_securityhub_organization_configuration": kept(),  # A destroy only resets it.
    "aws_securityhub_standards_subscription": find(
        "securityhub:GetEnabledStandards",
        "StandardsSubscriptionArn",
        items="StandardsSubscriptions",
        not_found=_NO_HUB,
        dead={"StandardsStatus": ("DELETING", "FAILED")},
        unsure=("INCOMPLETE",),  # The provider takes it for the end of both a create and a delete.
    ),
}
