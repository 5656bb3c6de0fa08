"""botocore calls the tests' moto without a socket. Other programs, and any other server, still use one."""

import io
import os
import re
import traceback
from contextlib import contextmanager
from email.utils import formatdate
from threading import current_thread, main_thread
from time import sleep
from types import SimpleNamespace
from unittest.mock import patch

from botocore.awsrequest import AWSResponse
from botocore.httpsession import URLLib3Session
from moto.moto_server.werkzeug_app import MotoRequestHandler
from urllib3 import HTTPHeaderDict, HTTPResponse
from werkzeug.exceptions import InternalServerError

from tfstate_guard_cli.sandbox import cloud

# What HTTP carries unchanged. Anything else goes over the socket, to be changed or refused there.
_PLAIN_TARGET = re.compile(r"(/(?!/)[\w/.~%=&?-]{0,8000})?", re.ASCII)
_PLAIN_VALUE = re.compile(r"(?! )[ -~]{0,8000}")


@contextmanager
def nearby_cloud():
    """As `local_cloud`, without a connection, a thread and two parses of headers for each request."""
    servers, make_server, send, pid = [], cloud.make_server, URLLib3Session.send, os.getpid()

    def noting(*arguments, **options):
        servers.append(make_server(*arguments, **options))
        return servers[-1]

    def send_directly(session, request):
        target, headers = request.url.removeprefix(url), _headers(request)
        is_plain = _PLAIN_TARGET.fullmatch(target) and all(map(_PLAIN_VALUE.fullmatch, headers.values()))
        if not is_plain or "Transfer-Encoding" in headers or os.getpid() != pid:
            return send(session, request)
        if current_thread() is not main_thread():
            sleep(0)  # The pool's other threads get their turn, as they would at a socket.
        return _answer(servers[0], request, target or "/", {"Host": url.removeprefix("http://")} | headers)

    with (
        patch.object(cloud, "make_server", noting),
        cloud.local_cloud() as url,
        patch.object(URLLib3Session, "send", send_directly),
    ):
        yield url


def _headers(request):
    sent = {"Accept-Encoding": "identity", **request.headers}
    return {
        name: value.decode("latin-1") if isinstance(value, bytes) else value for name, value in sent.items()
    }


def _environ(server, request, target, headers):
    body = request.body.read() if hasattr(request.body, "read") else request.body or b""
    handler = MotoRequestHandler.__new__(MotoRequestHandler)
    vars(handler).update(
        server=server,
        client_address=(cloud.HOST, 0),
        connection=SimpleNamespace(getpeercert=lambda binary_form: None),
        environ=None,
        command=request.method,
        path=target,
        request_version="HTTP/1.1",
        headers=headers,
        rfile=io.BytesIO(body.encode() if isinstance(body, str) else body),
    )
    return handler.make_environ()


def _answer(server, request, target, headers):
    environ = _environ(server, request, target, headers)
    try:
        status, given, body = _call(server.app, environ)
    except Exception:
        traceback.print_exc()
        status, given, body = _call(InternalServerError(), environ)
    raw = HTTPResponse(
        io.BytesIO(body),
        HTTPHeaderDict([("Server", server._server_version), ("Date", formatdate(usegmt=True)), *given]),
        int(status[:3]),
        preload_content=False,
        decode_content=False,
        enforce_content_length=not request.stream_output,
        request_method=request.method,
    )
    response = AWSResponse(request.url, raw.status, raw.headers, raw)
    if not request.stream_output:
        response._content = body
    return response


def _call(application, environ):
    started = []
    body = b"".join(application(environ, lambda status, headers: started.extend((status, headers))))
    return *started, body
