"""IAM, keys, secrets and sign-in."""

from dataclasses import replace

from tfstate_guard.catalogue.checks import members
from tfstate_guard.catalogue.entry import (
    NOT_FOUND,
    Batch,
    Entries,
    Lookup,
    ResourceType,
    find,
    get,
    holding,
    kept,
    kind,
    parent,
    using,
    within,
)

_NO_ENTITY = ("NoSuchEntity",)


def _entity(name: str, by: str = "Name", unique_id: str = "{unique_id}") -> Lookup:
    return get(
        f"iam:Get{name}",
        name + by,
        name,
        not_found=_NO_ENTITY,
        same={f"{name}Id": unique_id},
        created="CreateDate",
    )


def _held_by(holder: str, operation: str, items: str, match: dict[str, str]) -> Lookup:
    params = {f"{holder}Name": f"{{{holder.lower()}}}"}
    return find(f"iam:{operation}", match, params, items=items, not_found=_NO_ENTITY)


def _inline_policy(holder: str) -> Lookup:
    return _held_by(holder, f"List{holder}Policies", "PolicyNames", {"@": "{name}"})


def _attached_policy(holder: str) -> Lookup:
    return _held_by(
        holder, f"ListAttached{holder}Policies", "AttachedPolicies", {"PolicyArn": "{policy_arn}"}
    )


def _membership(operation: str, params: dict[str, str], **fields: tuple[str, str]) -> ResourceType:
    return kind(get(f"iam:{operation}", params, not_found=_NO_ENTITY, check=members(**fields)), import_id=())


def _in_user_pool(operation: str, items: str, match: dict[str, str], page: int | None = 60) -> Lookup:
    """Listed, since describing a client or an identity provider shows its secret."""
    params = {"UserPoolId": "{user_pool_id}"} | ({"MaxResults": page} if page else {})
    return find(f"cognito-idp:{operation}", match, params, items=items, not_found=NOT_FOUND)


_KEY = get(
    "kms:DescribeKey",
    "KeyId",
    "KeyMetadata",
    not_found="NotFoundException",
    dead={"KeyState": ("PendingDeletion", "PendingReplicaDeletion")},
)
_SECRET = get(
    "secretsmanager:DescribeSecret",
    "SecretId",
    not_found=NOT_FOUND,
    dead={"DeletedDate && 'scheduled'": "scheduled"},
)
_USER_POOL = find("cognito-idp:ListUserPools", "Id", {"MaxResults": 60})

TYPES: Entries = {
    "aws_cognito_identity_pool": get(
        "cognito-identity:DescribeIdentityPool", "IdentityPoolId", not_found=NOT_FOUND
    ),
    "aws_cognito_identity_provider": _in_user_pool(
        "ListIdentityProviders", "Providers", {"ProviderName": "{provider_name}"}
    ),
    "aws_cognito_resource_server": kind(
        _in_user_pool("ListResourceServers", "ResourceServers", {"Identifier": "{identifier}"}, page=50),
        import_id="{user_pool_id}|{identifier}",
    ),
    "aws_cognito_user_group": kind(
        _in_user_pool("ListGroups", "Groups", {"GroupName": "{name}"}, page=None),
        import_id="{user_pool_id}/{name}",
    ),
    "aws_cognito_user_pool": _USER_POOL,
    "aws_cognito_user_pool_client": kind(
        _in_user_pool("ListUserPoolClients", "UserPoolClients", {"ClientId": "{id}"}),
        import_id="{user_pool_id}/{id}",
    ),
    "aws_cognito_user_pool_domain": within(
        parent(_USER_POOL, id="{user_pool_id}"),
        # For a domain that isn't there, the description is empty.
        find(
            "cognito-idp:DescribeUserPoolDomain",
            {"UserPoolId": "{user_pool_id}"},
            {"Domain": "{domain}"},
            items="DomainDescription",
            not_found=NOT_FOUND,
            dead={"Status": "DELETING"},
        ),
    ),
    "aws_iam_access_key": _held_by("User", "ListAccessKeys", "AccessKeyMetadata", {"AccessKeyId": "{id}"}),
    "aws_iam_account_alias": find("iam:ListAccountAliases", "@"),
    "aws_iam_account_password_policy": get(
        "iam:GetAccountPasswordPolicy", items="PasswordPolicy", not_found=_NO_ENTITY
    ),
    "aws_iam_group": _entity("Group"),
    "aws_iam_group_membership": _membership(
        "GetGroup", {"GroupName": "{group}"}, users=("Users", "UserName")
    ),
    "aws_iam_group_policy": _inline_policy("Group"),
    "aws_iam_group_policy_attachment": kind(_attached_policy("Group"), import_id="{group}/{policy_arn}"),
    "aws_iam_instance_profile": _entity("InstanceProfile"),
    "aws_iam_openid_connect_provider": find(
        "iam:ListOpenIDConnectProviders", "Arn", items="OpenIDConnectProviderList"
    ),
    "aws_iam_policy": _entity("Policy", by="Arn", unique_id="{policy_id}"),
    "aws_iam_policy_attachment": _membership(
        "ListEntitiesForPolicy",
        {"PolicyArn": "{policy_arn}", "PolicyUsageFilter": "PermissionsPolicy"},
        groups=("PolicyGroups", "GroupName"),
        roles=("PolicyRoles", "RoleName"),
        users=("PolicyUsers", "UserName"),
    ),
    "aws_iam_role": _entity("Role"),
    "aws_iam_role_policy": _inline_policy("Role"),
    "aws_iam_role_policy_attachment": kind(_attached_policy("Role"), import_id="{role}/{policy_arn}"),
    "aws_iam_saml_provider": find(
        "iam:ListSAMLProviders", "Arn", items="SAMLProviderList", created="CreateDate"
    ),
    "aws_iam_service_linked_role": using(_entity("Role"), id="{id|last}"),
    "aws_iam_user": _entity("User"),
    "aws_iam_user_group_membership": _membership(
        "ListGroupsForUser", {"UserName": "{user}"}, groups=("Groups", "GroupName")
    ),
    "aws_iam_user_login_profile": get(
        "iam:GetLoginProfile", "UserName", "LoginProfile", not_found=_NO_ENTITY
    ),
    "aws_iam_user_policy": _inline_policy("User"),
    "aws_iam_user_policy_attachment": kind(_attached_policy("User"), import_id="{user}/{policy_arn}"),
    "aws_iam_user_ssh_key": kind(
        using(
            _held_by("User", "ListSSHPublicKeys", "SSHPublicKeys", {"SSHPublicKeyId": "{id}"}),
            user="{username}",
        ),
        import_id="{username}:{id}:{encoding}",
    ),
    "aws_identitystore_group": get(
        "identitystore:DescribeGroup",
        {"IdentityStoreId": "{identity_store_id}", "GroupId": "{group_id}"},
        not_found=NOT_FOUND,
    ),
    "aws_kms_alias": find(
        "kms:ListAliases", "AliasName", {"Limit": 100}, same={"TargetKeyId": "{target_key_id|last}"}
    ),
    "aws_kms_external_key": _KEY,
    "aws_kms_grant": find(
        "kms:ListGrants",
        {"GrantId": "{grant_id}"},
        {"KeyId": "{key_id}", "Limit": 100},
        not_found="NotFoundException",
    ),
    "aws_kms_key": _KEY,
    "aws_kms_key_policy": kept(arn="key_id"),  # A destroy only resets it.
    "aws_kms_replica_external_key": _KEY,
    "aws_kms_replica_key": _KEY,
    "aws_secretsmanager_secret": _SECRET,
    "aws_secretsmanager_secret_policy": within(
        parent(_SECRET, id="{secret_arn}"),
        get(
            "secretsmanager:GetResourcePolicy",
            {"SecretId": "{secret_arn}"},
            holding("ResourcePolicy"),
            not_found=NOT_FOUND,
        ),
        arn="secret_arn",
    ),
    "aws_secretsmanager_secret_rotation": kind(
        replace(using(_SECRET, id="{secret_id}"), items=holding("RotationEnabled && @")), arn="secret_id"
    ),
    # A destroy only takes labels off it, and can't take the current one's.
    "aws_secretsmanager_secret_version": parent(_SECRET, id="{secret_id}"),
    "aws_ssm_parameter": find(
        "ssm:DescribeParameters",
        {"Name": "{id|parameter}"},
        {
            "ParameterFilters": [{"Key": "Name", "Option": "Equals", "Values": Batch("{id|parameter}", 50)}],
            "MaxResults": 50,
        },
        fold=lambda name: name.removeprefix("/"),  # At the top level, the slash is optional.
    ),
}
