"""boto3 clients, made once each."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

# Short timeouts leave a stalled call the time to be retried before Lambda's own limit.
_CONFIG = Config(
    connect_timeout=5,
    read_timeout=20,
    retries={"mode": "standard", "total_max_attempts": 4},
    max_pool_connections=64,
)
# An alert that SNS doesn't take is sent again later, so no other key need wait for it now.
_IMPATIENT = Config(read_timeout=8, retries={"mode": "standard", "total_max_attempts": 2})
USING_A_SESSION = threading.RLock()  # Clients are thread-safe; a session is not.
AWS_ERRORS = (BotoCoreError, ClientError)
DENIED = ("AccessDenied", "AccessDeniedException")
_DENIALS = ("403", *DENIED, "AllAccessDisabled", "InvalidRequest", "InvalidObjectState")
_KMS_HICCUPS = ("KMS.Throttling", "KMS.KMSInternal", "KMS.DependencyTimeout", "KMS.KeyUnavailable")


class Clients:
    def __init__(
        self,
        session: boto3.Session | None = None,
        config: Config | None = None,
        endpoints: Mapping[str, str] | None = None,
    ) -> None:
        self.session, self._endpoints = session or boto3.Session(), endpoints or {}
        self._config = _CONFIG.merge(config) if config else _CONFIG
        self._made: dict[tuple[str, str | None], Any] = {}

    def __call__(self, service: str, region: str | None = None) -> Any:
        with USING_A_SESSION:
            if (service, region) not in self._made:
                make: Any = self.session.client
                config = self._config.merge(_IMPATIENT) if service == "sns" else self._config
                self._made[service, region] = make(
                    service, region_name=region, config=config, endpoint_url=self._endpoints.get(service)
                )
            return self._made[service, region]


def error_code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def cause(error: BaseException) -> str:
    """Never the message, which can quote a state's values."""
    return error_code(error) if isinstance(error, ClientError) else type(error).__name__


def refused_for_good(error: ClientError) -> bool:
    """Whether a retry would get the same answer, until a person changes a policy, a key or an object."""
    code = error_code(error)
    if code == "ValidationException":  # DynamoDB's for a disabled KMS key, and for any bad request too.
        return by_kms(error)
    return code in _DENIALS or (code.startswith("KMS.") and not code.startswith(_KMS_HICCUPS))


def by_kms(error: ClientError) -> bool:
    """A denial quotes the state's key, which can have "kms" in it too."""
    said = f" {error.response.get('Error', {}).get('Message')}"
    return (
        error_code(error).startswith("KMS.") or said.startswith(" KMS ") or " kms:" in said or ":kms:" in said
    )


def denial(error: ClientError) -> str:
    """Names the cause without AWS's own message, which can quote the request."""
    return f"{error.operation_name} was denied{' by KMS' if by_kms(error) else ''} ({error_code(error)})"


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    """For errors that are really answers, such as "there is no such setting"."""
    try:
        yield
    except ClientError as error:
        if error_code(error) not in codes:
            raise


# For a conditional write, which may find that someone else came first.
unless_overtaken = partial(ignoring, "NoSuchKey", "PreconditionFailed", "ConditionalCheckFailedException")
CONFLICTS = ("ConditionalRequestConflict", "OperationAborted")
CONFLICT_PAUSES = (0.1, 0.3, 0.9)


def conditionally(write: Callable[[], object]) -> None:
    """For S3, whose 409 says that two requests met, and not that the other won. botocore doesn't retry it."""
    with unless_overtaken():
        for pause in CONFLICT_PAUSES:
            with ignoring(*CONFLICTS):
                write()
                return
            time.sleep(pause)
        write()
