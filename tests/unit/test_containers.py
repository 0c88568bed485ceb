"""What must stay true of the image and the Compose file. Needs no Docker."""

import re
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from dotenv import dotenv_values

from core.runtime.lifecycle import in_background
from core.settings.loader import known_variables
from sandbox.erp.server import client_settings
from sandbox.ports import HOST
from tests.support.compose import COMPOSE, SERVICES, check_health, read
from tests.support.pages import ROOT


def test_ports_are_open_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert [port for port in ports if not str(port).startswith("127.0.0.1:")] == []
    assert [name for name, service in SERVICES.items() if "network_mode" in service] == []


@pytest.mark.parametrize("name", sorted(SERVICES.keys() - {"init"}))
def test_a_long_running_service_is_checked_and_restarted(name):
    assert SERVICES[name]["healthcheck"]["test"][0] == "CMD"
    assert SERVICES[name]["restart"] == "unless-stopped"


@pytest.mark.parametrize("name", ["poller", "consumer"])
def test_a_program_starts_after_init_with_the_users_settings(name):
    assert SERVICES[name]["depends_on"]["init"] == {"condition": "service_completed_successfully"}
    assert [file["path"] for file in SERVICES[name]["env_file"]] == [".env"]
    # `environment` wins over `env_file`, so a fixed value would silently replace the user's.
    for variable, value in SERVICES[name]["environment"].items():
        assert value.startswith(f"${{{variable}:-")


def test_the_health_check_fails_on_a_hung_program():
    class Hung(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503, "hung")

    with HTTPServer((HOST, 0), Hung) as server:
        in_background(server.handle_request)
        checked = check_health("consumer", server.server_port)
    assert checked.returncode == 1
    assert "hung" in checked.stdout


@pytest.mark.parametrize("name", ["poller", "consumer"])
def test_a_program_can_be_scaled_and_prometheus_finds_each_copy(name):
    assert not SERVICES[name].keys() & {"container_name", "ports"}
    jobs = {job["job_name"]: job for job in yaml.safe_load(read("deploy/prometheus.yml"))["scrape_configs"]}
    [lookup] = jobs[f"wdtsync-{name}"]["dns_sd_configs"]
    assert (lookup["names"], lookup["type"]) == ([name], "A")
    assert SERVICES[name]["environment"]["WDTSYNC_METRICS_PORT"].endswith(f":-{lookup['port']}}}")
    assert SERVICES[name]["environment"]["WDTSYNC_METRICS_HOST"].endswith(":-0.0.0.0}")


@pytest.mark.parametrize("name", ["kafka", "mysql", "prometheus", "grafana"])
def test_a_server_keeps_its_data_in_a_named_volume(name):
    *configuration, data = SERVICES[name]["volumes"]
    assert data.partition(":")[0] in COMPOSE["volumes"]
    for source, _, mode in (mount.split(":") for mount in configuration):
        assert (ROOT / source).is_dir()  # Docker would make an empty one
        assert mode == "ro"


def test_grafana_is_pointed_at_the_dashboard_and_at_prometheus():
    mounted = {target: source for source, target, *_ in (m.split(":") for m in SERVICES["grafana"]["volumes"])}
    [provider] = yaml.safe_load(read("deploy/grafana/dashboards/provider.yml"))["providers"]
    home = Path(SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert str(home.parent) == provider["options"]["path"]
    assert (ROOT / mounted[str(home.parent)] / home.name).is_file()
    [source] = yaml.safe_load(read("deploy/grafana/datasources/prometheus.yml"))["datasources"]
    address = urlsplit(source["url"])
    assert SERVICES[address.hostname]["ports"][0].endswith(f":{address.port}")


@pytest.mark.parametrize("name", ["docker-compose.yml", ".env.example"])
def test_every_setting_named_is_a_known_one(name):
    named = set(re.findall(r"WDTSYNC_\w+", read(name)))
    assert named
    assert named <= set(known_variables())


def test_the_only_erp_named_is_the_simulator():
    example = dotenv_values(ROOT / ".env.example")
    command = SERVICES["simulator"]["command"]
    assert example == client_settings("qimen", "simulator", int(command[command.index("--port") + 1]))
    assert SERVICES["simulator"]["profiles"] == ["simulator"]
    texts = "".join(map(read, [".env.example", "docker-compose.yml", "Dockerfile"]))
    hosts = {urlsplit(url).hostname for url in re.findall(r"https?://\S+", texts)}
    assert hosts == {"simulator", "127.0.0.1", "mirror.example.com"}


def test_every_image_can_come_from_a_mirror():
    dockerfile = read("Dockerfile")
    images = [service["image"] for service in SERVICES.values() if "image" in service]
    images += re.findall(r"(?m)^FROM (\S+)", dockerfile)
    # Official images too have two parts, as `library/` is implied only without a prefix.
    assert [one for one in images if not re.fullmatch(r"\$\{IMAGE_PREFIX(:-)?\}\w+/\w+:[\w.-]+", one)] == []
    before_any_stage, build_stage, _ = dockerfile.split("\nFROM ")
    assert 'ARG IMAGE_PREFIX=""' in before_any_stage
    assert 'ARG PIP_INDEX_URL=""' in build_stage


def test_compose_gives_both_mirrors_to_every_build():
    builds = [service["build"] for service in SERVICES.values() if "image" not in service]
    assert builds
    for build in builds:
        assert build["args"] == {"IMAGE_PREFIX": "${IMAGE_PREFIX:-}", "PIP_INDEX_URL": "${PIP_INDEX_URL:-}"}


@pytest.mark.parametrize("status", [0, 1])
def test_a_failed_pip_install_names_the_mirror_setting(tmp_path, status):
    dockerfile = read("Dockerfile").replace("\\\n", "")
    steps = re.findall(r"(?m)^RUN (.* pip .*)", dockerfile)
    variables = dict(re.findall(r'(?m)^ENV (\w+)="(.*)"', dockerfile))
    (tmp_path / "requirements.txt").write_text("click\n", "utf-8")
    python = f'python() {{ [ "$2" != pip ] || return {status}; }}; '
    assert steps
    for step in steps:
        done = subprocess.run(["/bin/sh", "-c", python + step], cwd=tmp_path, env=variables, capture_output=True)
        assert done.returncode == status
        assert (b"PIP_INDEX_URL" in done.stderr) == bool(status)


@pytest.mark.parametrize("name", ["docker-compose.yml", "docs/how-to/containers.md"])
def test_the_least_version_of_compose_is_stated(name):
    assert "Compose 2.24 or later" in read(name)


def test_the_image_does_not_run_as_root():
    last_stage = read("Dockerfile").rpartition("\nFROM ")[2]
    assert int(re.findall(r"^USER (\S+)", last_stage, re.MULTILINE)[-1]) > 0
    assert [name for name, service in SERVICES.items() if "user" in service] == []


def test_the_build_sees_every_package_and_no_settings_file():
    first, *rules = (line for line in read(".dockerignore").splitlines() if not line.startswith("#"))
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests", "checks", "chaos", "benchmarks"}
    assert first == "*"
    allowed = {rule[1:] for rule in rules if rule.startswith("!")}
    assert allowed == packages | {"pyproject.toml", "README.md", "requirements.txt"}
