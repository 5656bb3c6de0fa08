import json

from tests.probes.recipes.book import child, fresh, recipe
from tests.probes.recipes.compute import function

POLICY = json.dumps(
    {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "*"}]}
)


def _entity(aws, kind, verb, **params):
    named = {f"{kind}Name": (name := fresh())}
    made = getattr(aws("iam"), f"create_{verb}")(**named, **params)[kind]
    yield {"id": name, "arn": made["Arn"], "unique_id": made[f"{kind}Id"]}
    getattr(aws("iam"), f"delete_{verb}")(**named)


@recipe("aws_iam_role")
def role(aws):
    return _entity(aws, "Role", "role", AssumeRolePolicyDocument="{}")


@recipe("aws_iam_user")
def user(aws):
    return _entity(aws, "User", "user")


@recipe("aws_iam_group")
def group(aws):
    return _entity(aws, "Group", "group")


@recipe("aws_iam_instance_profile")
def instance_profile(aws):
    return _entity(aws, "InstanceProfile", "instance_profile")


@recipe("aws_iam_service_linked_role")
def linked_role(aws):
    made = aws("iam").create_service_linked_role(AWSServiceName="autoscaling.amazonaws.com")["Role"]
    yield {"id": made["Arn"], "unique_id": made["RoleId"]}
    aws("iam").delete_service_linked_role(RoleName=made["RoleName"])


@recipe("aws_iam_policy")
def policy(aws):
    made = aws("iam").create_policy(PolicyName=fresh(), PolicyDocument=POLICY)["Policy"]
    yield {"id": made["Arn"], "policy_id": made["PolicyId"]}
    aws("iam").delete_policy(PolicyArn=made["Arn"])


@recipe("aws_iam_policy_attachment")
def attachment(aws):
    arn, (ours, theirs) = next(policy(aws))["id"], (next(role(aws))["id"] for _ in range(2))
    for name in (ours, theirs):
        aws("iam").attach_role_policy(RoleName=name, PolicyArn=arn)
    yield {"id": "a", "policy_arn": arn, "roles": [ours], "users": [], "groups": None}
    aws("iam").detach_role_policy(RoleName=ours, PolicyArn=arn)


@recipe("aws_iam_group_membership", "aws_iam_user_group_membership")
def membership(aws):
    member, team = next(user(aws))["id"], next(group(aws))["id"]
    aws("iam").add_user_to_group(UserName=member, GroupName=team)
    aws("iam").add_user_to_group(UserName=next(user(aws))["id"], GroupName=team)
    aws("iam").add_user_to_group(UserName=member, GroupName=next(group(aws))["id"])
    yield {"id": "m", "group": team, "users": [member], "user": member, "groups": [team]}
    aws("iam").remove_user_from_group(UserName=member, GroupName=team)


@recipe("aws_iam_account_alias")
def account_alias(aws):
    aws("iam").create_account_alias(AccountAlias=(name := fresh()))
    yield {"id": name}
    aws("iam").delete_account_alias(AccountAlias=name)


@recipe("aws_iam_account_password_policy")
def password_policy(aws):
    aws("iam").update_account_password_policy(MinimumPasswordLength=20)
    yield {"id": "iam-account-password-policy"}
    aws("iam").delete_account_password_policy()


@recipe("aws_iam_user_login_profile")
def login_profile(aws):
    aws("iam").create_login_profile(UserName=(name := next(user(aws))["id"]), Password=fresh())
    yield {"id": name}
    aws("iam").delete_login_profile(UserName=name)


@recipe("aws_iam_user_ssh_key")
def ssh_key(aws):
    made = aws("iam").upload_ssh_public_key(UserName=(name := next(user(aws))["id"]), SSHPublicKeyBody="k")
    yield {"id": (key_id := made["SSHPublicKey"]["SSHPublicKeyId"]), "username": name}
    aws("iam").delete_ssh_public_key(UserName=name, SSHPublicKeyId=key_id)


def _policies_of(holder):
    word = holder.__name__

    @recipe(f"aws_iam_{word}_policy")
    def inline(aws):
        params = {f"{word.title()}Name": (name := next(holder(aws))["id"]), "PolicyName": "inline"}
        getattr(aws("iam"), f"put_{word}_policy")(**params, PolicyDocument=POLICY)
        yield {"id": f"{name}:inline", word: name, "name": "inline"}
        getattr(aws("iam"), f"delete_{word}_policy")(**params)

    @recipe(f"aws_iam_{word}_policy_attachment")
    def attached(aws):
        params = {
            f"{word.title()}Name": (name := next(holder(aws))["id"]),
            "PolicyArn": next(policy(aws))["id"],
        }
        getattr(aws("iam"), f"attach_{word}_policy")(**params)
        yield {"id": f"{name}-1", word: name, "policy_arn": params["PolicyArn"]}
        getattr(aws("iam"), f"detach_{word}_policy")(**params)


for _holder in (role, user, group):
    _policies_of(_holder)


@recipe("aws_iam_access_key")
def access_key(aws):
    made = aws("iam").create_access_key(UserName=next(user(aws))["id"])["AccessKey"]
    yield {"id": made["AccessKeyId"], "user": made["UserName"]}
    aws("iam").delete_access_key(UserName=made["UserName"], AccessKeyId=made["AccessKeyId"])


@recipe("aws_iam_openid_connect_provider")
def openid(aws):
    made = aws("iam").create_open_id_connect_provider(Url="https://oidc.invalid", ThumbprintList=["a" * 40])
    yield {"id": made["OpenIDConnectProviderArn"]}
    aws("iam").delete_open_id_connect_provider(OpenIDConnectProviderArn=made["OpenIDConnectProviderArn"])


@recipe("aws_iam_saml_provider")
def saml(aws):
    made = aws("iam").create_saml_provider(Name=fresh(), SAMLMetadataDocument="x" * 1000)["SAMLProviderArn"]
    yield {"id": made}
    aws("iam").delete_saml_provider(SAMLProviderArn=made)


@recipe("aws_identitystore_group")
def store_group(aws):
    store = {"IdentityStoreId": "d-1234567890"}
    made = aws("identitystore").create_group(**store, DisplayName=fresh())["GroupId"]
    yield {"id": f"d-1234567890/{made}", "identity_store_id": "d-1234567890", "group_id": made}
    aws("identitystore").delete_group(**store, GroupId=made)


@recipe("aws_kms_key", "aws_kms_external_key", "aws_kms_replica_key", "aws_kms_replica_external_key")
def key(aws):
    yield {"id": (made := aws("kms").create_key()["KeyMetadata"]["KeyId"])}
    aws("kms").schedule_key_deletion(KeyId=made, PendingWindowInDays=7)


@recipe("aws_kms_grant")
def grant(aws):
    params = {
        "KeyId": next(key(aws))["id"],
        "GranteePrincipal": next(role(aws))["arn"],
        "Operations": ["Decrypt"],
    }
    made, _ = (aws("kms").create_grant(**params)["GrantId"] for _ in range(2))
    yield {"id": f"{params['KeyId']}:{made}", "key_id": params["KeyId"], "grant_id": made}
    aws("kms").revoke_grant(KeyId=params["KeyId"], GrantId=made)


@recipe("aws_kms_alias")
def alias(aws):
    aws("kms").create_alias(AliasName=(name := f"alias/{fresh()}"), TargetKeyId=(to := next(key(aws))["id"]))
    yield {"id": name, "target_key_id": to}
    aws("kms").delete_alias(AliasName=name)


@recipe("aws_secretsmanager_secret")
def secret(aws):
    yield {"id": (made := aws("secretsmanager").create_secret(Name=fresh(), SecretString="s")["ARN"])}
    aws("secretsmanager").delete_secret(SecretId=made)


child(secret, "aws_secretsmanager_secret_version", secret_id="{id}")


@recipe("aws_secretsmanager_secret_policy")
def secret_policy(aws):
    aws("secretsmanager").put_resource_policy(
        SecretId=(arn := next(secret(aws))["id"]), ResourcePolicy=POLICY
    )
    yield {"id": arn, "secret_arn": arn}
    aws("secretsmanager").delete_resource_policy(SecretId=arn)


@recipe("aws_secretsmanager_secret_rotation")
def rotation(aws):
    arn = next(secret(aws))["id"]
    rotator = next(function(aws))["arn"]
    aws("secretsmanager").rotate_secret(
        SecretId=arn,
        RotationLambdaARN=rotator,
        RotateImmediately=False,
        RotationRules={"AutomaticallyAfterDays": 7},
    )
    yield {"id": arn, "secret_id": arn}
    aws("secretsmanager").cancel_rotate_secret(SecretId=arn)


@recipe("aws_ssm_parameter")
def parameter(aws):
    aws("ssm").put_parameter(Name=(name := f"/a/{fresh()}"), Type="SecureString", Value="v")
    yield {"id": name}
    aws("ssm").delete_parameter(Name=name)


@recipe("aws_cognito_identity_pool")
def identity_pool(aws):
    cognito = aws("cognito-identity")
    made = cognito.create_identity_pool(IdentityPoolName=fresh(), AllowUnauthenticatedIdentities=False)
    yield {"id": made["IdentityPoolId"]}
    cognito.delete_identity_pool(IdentityPoolId=made["IdentityPoolId"])


@recipe("aws_cognito_user_pool")
def user_pool(aws):
    yield {"id": (made := aws("cognito-idp").create_user_pool(PoolName=fresh())["UserPool"]["Id"])}
    aws("cognito-idp").delete_user_pool(UserPoolId=made)


@recipe("aws_cognito_user_pool_domain")
def pool_domain(aws):
    params = {"UserPoolId": (pool := next(user_pool(aws))["id"]), "Domain": (name := fresh())}
    aws("cognito-idp").create_user_pool_domain(**params)
    yield {"id": name, "domain": name, "user_pool_id": pool}
    aws("cognito-idp").delete_user_pool_domain(**params)


@recipe("aws_cognito_user_pool_client")
def pool_client(aws):
    pool = next(user_pool(aws))["id"]
    made = aws("cognito-idp").create_user_pool_client(UserPoolId=pool, ClientName="c")["UserPoolClient"]
    yield {"id": made["ClientId"], "user_pool_id": pool}
    aws("cognito-idp").delete_user_pool_client(UserPoolId=pool, ClientId=made["ClientId"])


@recipe("aws_cognito_user_group")
def pool_group(aws):
    aws("cognito-idp").create_group(UserPoolId=(pool := next(user_pool(aws))["id"]), GroupName="g")
    yield {"id": f"{pool}/g", "user_pool_id": pool, "name": "g"}
    aws("cognito-idp").delete_group(UserPoolId=pool, GroupName="g")


@recipe("aws_cognito_identity_provider")
def pool_provider(aws):
    params = {"UserPoolId": (pool := next(user_pool(aws))["id"]), "ProviderName": "Google"}
    aws("cognito-idp").create_identity_provider(**params, ProviderType="Google", ProviderDetails={})
    yield {"id": f"{pool}:Google", "user_pool_id": pool, "provider_name": "Google"}
    aws("cognito-idp").delete_identity_provider(**params)
