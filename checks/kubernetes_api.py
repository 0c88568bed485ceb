"""Runs a real API server and its etcd on loopback. There is no node and no controller, so no pod ever starts."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sandbox.install import ensure_packages
from sandbox.ports import HOST, free_port
from tests.support.pipeline import wait_until


@dataclass
class Api:
    url: str
    token: str
    folder: Path

    @property
    def kubeconfig(self):
        return self.folder / "kubeconfig"

    @property
    def certificate(self):
        return str(self.folder / "apiserver.crt")

    def ask(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        with requests.Session() as session:
            session.trust_env = False  # a proxy would not reach loopback
            return session.request(
                method, self.url + path, json=body, headers=headers, verify=self.certificate, timeout=60
            )

    def must(self, method, path, body=None):
        reply = self.ask(method, path, body)
        assert reply.ok, reply.text
        assert "Warning" not in reply.headers, reply.headers["Warning"]
        return reply.json()

    def is_ready(self):
        with suppress(OSError):
            return self.ask("GET", "/readyz").ok

    def add_restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.must("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        # A controller would have made it.
        self.must("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})


@contextmanager
def api_server(folder):
    programs = ensure_packages("kubernetes-1.34", ["kubernetes-server=1.34", "etcd=3.4"]) / "bin"
    etcd, peer, port = f"http://{HOST}:{free_port()}", f"http://{HOST}:{free_port()}", free_port()
    api = Api(f"https://{HOST}:{port}", secrets.token_hex(), folder)
    _write_credentials(api)
    commands = {
        "etcd": [
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ],
        "kube-apiserver": [
            f"--etcd-servers={etcd}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",  # the others refuse a loopback address
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=wdtsync",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.0.0.0/24",
        ],
    }
    with ExitStack() as stack:
        log, started = stack.enter_context((folder / "log").open("wb")), []
        for name, options in commands.items():
            process = subprocess.Popen([programs / name, *options], cwd=folder, env={}, stdout=log, stderr=log)
            started.append(stack.enter_context(process))
            stack.callback(process.kill)
        wait_until(lambda: any(one.poll() is not None for one in started) or api.is_ready(), seconds=180)
        assert api.is_ready(), (folder / "log").read_text("utf-8")[-3000:]
        yield api


def _write_credentials(api):
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    (api.folder / "accounts.key").write_bytes(pem)
    (api.folder / "tokens.csv").write_text(f"{api.token},admin,admin,system:masters\n", "utf-8")
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "own", "cluster": {"server": api.url, "certificate-authority": api.certificate}}],
        "users": [{"name": "own", "user": {"token": api.token}}],
        "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        "current-context": "own",
    }
    api.kubeconfig.touch(0o600)
    api.kubeconfig.write_text(json.dumps(kubeconfig), "utf-8")
