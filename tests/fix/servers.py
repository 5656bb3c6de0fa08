"""A PostgreSQL server and a Kubernetes API server, on loopback. `make servers` installs them."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.e2e.programs import SERVERS
from tests.run.configuration import until

HOST, TOKEN = "127.0.0.1", "test-token"


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def started(program, *arguments, **options):
    command = [SERVERS / "bin" / program, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as server:
        try:
            yield server
        finally:
            server.kill()


class Postgres:
    def __init__(self, port):
        self.port = port

    def sql(self, statement):
        command = [
            SERVERS / "bin/psql",
            "-h",
            HOST,
            "-p",
            str(self.port),
            "-U",
            "postgres",
            "-Atc",
            statement,
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        return None if done.returncode else done.stdout.split()


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        initdb = [SERVERS / "bin/initdb", "--no-sync", "-U", "postgres", "-A", "trust", "data"]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        server = Postgres(free_port())
        with started(
            "postgres", "-D", "data", "-h", HOST, "-p", server.port, "-k", "", "-F", **options
        ) as process:
            until(lambda: server.sql("select 1"))
            yield server
            process.terminate()
            process.wait()


class Kubernetes:
    def __init__(self, port):
        self.url = f"https://{HOST}:{port}"
        unchecked = ssl.create_default_context()
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=unchecked)
        self._opener = urllib.request.build_opener(*handlers)

    def call(self, path, method="GET"):
        request = urllib.request.Request(
            self.url + path, None, {"Authorization": f"Bearer {TOKEN}"}, method=method
        )
        with self._opener.open(request, timeout=20) as answer:
            return json.load(answer)

    def is_ready(self):
        with suppress(OSError):
            return self.call("/api/v1/namespaces/default")
        return None

    def config_maps(self):
        """Each one's name, with the id that the server gave it."""
        listed = self.call("/api/v1/namespaces/default/configmaps")["items"]
        return {each["metadata"]["name"]: each["metadata"]["uid"] for each in listed}

    def empty(self):
        self.call("/api/v1/namespaces/default/configmaps", "DELETE")


@contextmanager
def clusters(count):
    """They share one etcd, each under a prefix of its own."""
    with tempfile.TemporaryDirectory() as top, ExitStack() as stack:
        folder, etcd = Path(top), f"http://{HOST}:{free_port()}"
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (folder / "key").write_bytes(key)
        (folder / "tokens").write_text(f"{TOKEN},tester,1,system:masters\n")
        urls = f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"
        stack.enter_context(
            started("etcd", *urls, f"--listen-peer-urls=http://{HOST}:{free_port()}", cwd=folder)
        )
        ports = [free_port() for _ in range(count)]
        for port in ports:
            flags = {
                "etcd-servers": etcd,
                "etcd-prefix": f"/{port}",
                "bind-address": HOST,
                "advertise-address": HOST,
                "secure-port": port,
                "cert-dir": port,
                "endpoint-reconciler-type": "none",
                "token-auth-file": "tokens",
                "service-account-issuer": f"https://{HOST}",
                "service-account-key-file": "key",
                "service-account-signing-key-file": "key",
                "service-cluster-ip-range": "10.0.0.0/24",
            }
            stack.enter_context(
                started("kube-apiserver", *(f"--{n}={v}" for n, v in flags.items()), cwd=folder)
            )
        servers = [Kubernetes(port) for port in ports]
        until(lambda: all(server.is_ready() for server in servers), 180)
        yield servers
