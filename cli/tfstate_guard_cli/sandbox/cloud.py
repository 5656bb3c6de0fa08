"""moto on loopback, and an environment that leads nowhere else."""

import logging
import os
import re
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, MotoRequestHandler, create_backend_app
from werkzeug.serving import make_server

from tfstate_guard.errors import UserError
from tfstate_guard_cli.sandbox.corrections import correct_moto

HOST = "127.0.0.1"
ACCOUNT = "123456789012"
REGION = "us-east-1"
FAKE_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": REGION,
    "AWS_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_ATOMIC_SERVICES = re.compile(r"/(s3|dynamodb|ssm)/aws4_request")


def isolate_environment() -> None:
    """Leave this process and its children no profile, credentials or proxy that could lead to real AWS."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "MOTO_", "POWERTOOLS_"))]:
        del os.environ[name]
    os.environ.update(
        FAKE_ENVIRONMENT,
        MOTO_EC2_LOAD_DEFAULT_AMIS="false",
        no_proxy=",".join(filter(None, [f"{HOST},localhost", os.environ.get("no_proxy")])),
    )


@contextmanager
def local_cloud(port: int = 0) -> Iterator[str]:
    """Serve moto from a thread, and yield its endpoint. Port 0 takes any free one."""
    correct_moto()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    application = _one_write_at_a_time(DomainDispatcherApplication(create_backend_app))
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        server = make_server(
            HOST, port, application, threaded=True, request_handler=MotoRequestHandler, fd=listener.fileno()
        )
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
    try:
        yield f"http://{HOST}:{port}"
    finally:
        server.shutdown()
        server.server_close()


def _listen(port: int) -> socket.socket:
    """werkzeug would print its own advice and exit."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(f"Can't listen on port {port}: {cause}. Choose another with --port.") from None


def _one_write_at_a_time(application: WSGIApplication) -> WSGIApplication:
    """Two threads could both win the same lock, and a listing of parameters fails while one is put."""
    turn = threading.RLock()

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with turn if _ATOMIC_SERVICES.search(environ.get("HTTP_AUTHORIZATION", "")) else nullcontext():
            return application(environ, start_response)

    return serve
