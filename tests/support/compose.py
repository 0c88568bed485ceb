"""Reads the Compose file, and runs its health checks without Docker."""

import os
import subprocess
import sys

import yaml

from sandbox.ports import HOST, free_port
from tests.support.pages import ROOT


def read(name):
    return (ROOT / name).read_text("utf-8")


COMPOSE = yaml.safe_load(read("docker-compose.yml"))
SERVICES = COMPOSE["services"]


def check_health(name, port, host="0.0.0.0"):
    _, python, *arguments = SERVICES[name]["healthcheck"]["test"]
    assert python == "python"
    dead_proxy = {"http_proxy": f"http://{HOST}:{free_port()}", "no_proxy": ""}
    settings = {"WDTSYNC_METRICS_HOST": host, "WDTSYNC_METRICS_PORT": str(port)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | dead_proxy | settings, capture_output=True, text=True)
