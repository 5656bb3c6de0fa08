"""AWS clients with the credentials that a backend's settings give Terraform."""

import os
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import boto3
import botocore.session
from botocore.config import Config
from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    AssumeRoleWithWebIdentityCredentialFetcher,
    DeferredRefreshableCredentials,
)
from botocore.exceptions import NoCredentialsError

from tfstate_guard.aws import Clients

# A deployment waits for every try.
_IMPATIENT = Config(connect_timeout=3, read_timeout=10, retries={"mode": "standard", "total_max_attempts": 2})
_OLD_ENDPOINTS = {"s3": "endpoint", "dynamodb": "dynamodb_endpoint", "sts": "sts_endpoint"}
_OLD_ROLE = ("role_arn", "external_id", "session_name")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_SESSION_NAME = "tfstate-guard"


class Access(NamedTuple):
    state: Clients
    guard: Clients


def access_for(settings: dict[str, Any], role_arn: str | None) -> Access:
    """Like the backend's own role, `role_arn` is assumed with the credentials that come before any role."""
    region = settings.get("region") or os.environ.get("AWS_REGION")
    endpoints = {
        service: url if "://" in url else f"https://{url}"
        for service, old in _OLD_ENDPOINTS.items()
        if (url := _block(settings, "endpoints").get(service) or settings.get(old))
    }
    path_style = settings.get("use_path_style") or settings.get("force_path_style")
    proxies: Any = {scheme: url for scheme in ("http", "https") if (url := settings.get(f"{scheme}_proxy"))}
    config = _IMPATIENT.merge(
        Config(s3={"addressing_style": "path" if path_style else "auto"}, proxies=proxies or None)
    )

    def clients(fetcher: Any = None) -> Clients:
        session = _session(settings)
        if fetcher:  # An apply can outlast a role's session.
            renewing = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
            session.register_component(
                "credential_provider", SimpleNamespace(load_credentials=lambda: renewing)
            )
        elif settings.get("access_key"):
            session.set_credentials(
                settings["access_key"], settings.get("secret_key", ""), settings.get("token")
            )
        return Clients(boto3.Session(botocore_session=session, region_name=region), config, endpoints)

    def sts_maker(of: Clients) -> Any:
        make: Any = of.session.client
        return lambda _, **given: make("sts", endpoint_url=endpoints.get("sts"), **{"config": config} | given)

    def as_role(source: Clients, role: dict[str, Any]) -> Clients:
        if (credentials := source.session.get_credentials()) is None:
            raise NoCredentialsError
        return clients(
            AssumeRoleCredentialFetcher(sts_maker(source), credentials, role["role_arn"], _terms(role))
        )

    own = clients()
    if web := _block(settings, "assume_role_with_web_identity"):
        arn = web.get("role_arn") or os.environ["AWS_ROLE_ARN"]
        own = clients(
            AssumeRoleWithWebIdentityCredentialFetcher(sts_maker(own), lambda: _token(web), arn, _terms(web))
        )
    state = own
    for role in _blocks(settings, "assume_role") or [{name: settings.get(name) for name in _OLD_ROLE}]:
        state = as_role(state, role) if role.get("role_arn") else state
    return Access(state, as_role(own, {"role_arn": role_arn}) if role_arn else state)


def _session(settings: dict[str, Any]) -> botocore.session.Session:
    session = botocore.session.Session(profile=settings.get("profile") or None)
    files = {
        "config_file": settings.get("shared_config_files"),
        "credentials_file": settings.get("shared_credentials_files")
        or [settings.get("shared_credentials_file")],
        "ca_bundle": [settings.get("custom_ca_bundle")],
    }
    for name, paths in files.items():
        if paths and paths[-1]:
            session.set_config_variable(name, str(Path(paths[-1]).expanduser()))
    return session


def _blocks(settings: dict[str, Any], name: str) -> list[dict[str, Any]]:
    value = settings.get(name) or []
    return value if isinstance(value, list) else [value]


def _block(settings: dict[str, Any], name: str) -> dict[str, Any]:
    return next(iter(_blocks(settings, name)), {})


def _terms(role: dict[str, Any]) -> dict[str, Any]:
    """All that a trust policy can ask for, and all that narrows the session."""
    amounts = re.findall(r"([0-9.]+)([hms])", role.get("duration") or "")
    terms = {
        "RoleSessionName": role.get("session_name") or _SESSION_NAME,
        "DurationSeconds": int(sum(float(amount) * _SECONDS[unit] for amount, unit in amounts)),
        "ExternalId": role.get("external_id"),
        "SourceIdentity": role.get("source_identity"),
        "Policy": role.get("policy"),
        "PolicyArns": [{"arn": arn} for arn in role.get("policy_arns") or ()],
        "Tags": [{"Key": name, "Value": value} for name, value in (role.get("tags") or {}).items()],
        "TransitiveTagKeys": role.get("transitive_tag_keys"),
    }
    return {name: value for name, value in terms.items() if value}


def _token(web: dict[str, Any]) -> str:
    if token := web.get("web_identity_token"):
        return str(token)
    file = web.get("web_identity_token_file") or os.environ["AWS_WEB_IDENTITY_TOKEN_FILE"]
    return Path(file).expanduser().read_text(encoding="utf-8")
