"""Checks the Helm chart with Helm, with wdtsync's own settings loader, and with a real API server."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
import yaml

from checks.kubernetes_api import api_server
from core.runtime.accounts import in_turn, served
from core.settings.accounts import account_values
from core.settings.loader import load_settings, unknown_names, validate
from core.settings.sections import AlertingSettings, CommonSettings, ConsoleSettings, ConsumerSettings, PollerSettings
from ops.close.settings import CloseSettings
from ops.console.access import require_password_if_open
from ops.console.accounts import Served
from ops.console.app import create_app
from sandbox.install import ensure_packages
from tests.support.pages import ROOT, page
from tests.support.pipeline import wait_until

CHART = ROOT / "deploy/helm/wdtsync"
[DOCUMENTED, *_] = map(yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", page("how-to/kubernetes")))
MORE_CONFIG = """
[mysql]
ssl_ca = '/run/secrets/wdtsync/ca.pem'
[privacy]
mode = 'hash'
# key = 'only an example'
[tables.goods]
table = 'goods'
key = ['id']
[accounts.east.erp]
sid = '东区'
"""
SECRETS = {
    "wdtsync": {
        "WDTSYNC_MYSQL_URL": "mysql://writer@mysql.example.com/wdtsync",
        "WDTSYNC_MYSQL_PASSWORD": "the writer's",
        "WDTSYNC_ERP_APP_SECRET": "the first account's",
        "WDTSYNC_ACCOUNTS_EAST_ERP_APP_SECRET": "the second account's",
        "WDTSYNC_PRIVACY_KEY": "sixteen characters or more",
        "WDTSYNC_TABLES_GOODS_SOURCE": "mysql://reader:password@source.example.com/pim",
        "WDTSYNC_KAFKA_SASL_PASSWORD": "the broker's",
        "WDTSYNC_CONSOLE_PASSWORD": "a long phrase",
        "WDTSYNC_ALERT_WEBHOOK_URL": "https://alerts.example.com/hook",
        "ca.pem": "a certificate",
    },
    "reader": {"WDTSYNC_MYSQL_URL": "mysql://reader:password@mysql.example.com/wdtsync"},
}
EVERYTHING = {
    "image": {"repository": "mirror.example.com:5000/wdtsync", "pullSecrets": ["registry"]},
    "config": DOCUMENTED["config"] + MORE_CONFIG,
    "secret": {"keys": [key for key in SECRETS["wdtsync"] if key != "ca.pem"], "files": ["ca.pem"]},
    "consumer": {"autoscaling": {"enabled": True}},
    "console": {
        "mysqlSecret": "reader",
        "names": ["books.internal"],
        "ingress": {"enabled": True, "host": "books.example.com", "className": "internal", "tlsSecret": "books"},
    },
    "alerts": {"enabled": True, "storage": {"className": "disk"}},
    "mirror": {"enabled": True},
    "env": {"HTTPS_PROXY": "http://proxy.example.com:3128"},
    "nodeSelector": {"pool": "finance"},
    "tolerations": [{"key": "finance", "operator": "Exists"}],
}
MODELS = {
    "init": CommonSettings,
    "poller": PollerSettings,
    "consumer": ConsumerSettings,
    "console": ConsoleSettings,
    "alerts": AlertingSettings,
    "mirror": ConsumerSettings,
}


class Helm:
    def __init__(self, version, folder):
        self._program = ensure_packages(f"helm-{version}", [f"kubernetes-helm={version}"]) / "bin" / "helm"
        self._folder = folder

    def run(self, values, *arguments):
        # With a home of its own, it cannot find the user's cluster.
        return subprocess.run(
            [self._program, *arguments, CHART, "--values=-"],
            input=json.dumps(values),
            env={"HOME": str(self._folder)},
            capture_output=True,
            text=True,
            timeout=150,
        )

    def render(self, values, release="wdtsync"):
        """By kind and name."""
        done = self.run(values, "template", "--namespace=finance", release)
        assert done.returncode == 0, done.stderr
        return {(one["kind"], one["metadata"]["name"]): one for one in yaml.safe_load_all(done.stdout) if one}


@pytest.fixture(scope="module", params=["3.19", "4.2"])
def helm(request, tmp_path_factory):
    return Helm(request.param, tmp_path_factory.mktemp("helm"))


@pytest.fixture(scope="module")
def everything(helm):
    return helm.render(EVERYTHING)


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes")) as api:
        yield api


@pytest.fixture
def namespace(api, request):
    name = re.sub(r"[\W_]+", "-", request.node.name)[-50:].strip("-")
    api.add_restricted_namespace(name)
    return name


def pods(objects):
    """The template of each program's pods."""
    templates = (one["spec"]["template"] for (kind, _), one in objects.items() if kind in ("Deployment", "Job"))
    return {one["spec"]["containers"][0]["name"]: one for one in templates}


def files_of(objects, program):
    """What a kubelet would mount from ConfigMaps and Secrets, by path."""
    pod, files = pods(objects)[program]["spec"], {}
    folders = {mount["name"]: mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}
    for volume in pod["volumes"]:
        found = objects["ConfigMap", volume["configMap"]["name"]]["data"] if "configMap" in volume else {}
        for secret in (source["secret"] for source in volume.get("projected", {}).get("sources", [])):
            found |= {item["path"]: SECRETS[secret["name"]][item["key"]] for item in secret["items"]}
        files |= {f"{folders[volume['name']]}/{name}": text for name, text in found.items()}
    return files


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Gives this process the files and the environment of a program's container, under a folder."""

    def enter(objects, program):
        def moved(text):
            return text.replace("/run/secrets/", f"{tmp_path}/run/secrets/")

        for path, text in files_of(objects, program).items():
            (file := tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(moved(text), "utf-8")
        [container] = pods(objects)[program]["spec"]["containers"]
        for name in [name for name in os.environ if name.upper().startswith("WDTSYNC_")]:
            monkeypatch.delenv(name)
        for one in container["env"]:
            monkeypatch.setenv(one["name"], moved(one["value"]))
        monkeypatch.chdir(tmp_path / container["workingDir"][1:])
        return container

    return enter


@pytest.mark.parametrize("values", [DOCUMENTED, EVERYTHING], ids=["documented", "everything"])
def test_lint_finds_nothing(helm, values):
    done = helm.run(values, "lint", "--strict")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "fail" not in (done.stdout + done.stderr).lower().replace("0 chart(s) failed", "")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"image": {}}, "Set image.repository"),
        ({"image": {"repository": "mirror.example.com/wdtsync:1"}}, "Put the tag in image.tag"),
        ({"config": ""}, "Set config"),
        ({"config": {"erp": {"sid": "a"}}}, "config"),
        ({"config": "[erp]\napp_secret = 'hunter2'"}, "holds a secret"),
        ({"config": '[kafka]\n"sasl.password" = "hunter2"'}, "holds a secret"),
        ({"config": "[mysql]\nurl = 'mysql://a:hunter2@b/c'"}, "holds a URL with a password"),
        ({"config": "[alert]\nwecom_url = 'https://alerts.example.com/hunter2'"}, "holds a robot's address"),
        ({"config": "[privacy]\nkey = 'hunter2'"}, "holds the privacy key"),
        ({"config": "[privacy]\nmode = 'hash'\n\nkey = 'hunter2'"}, "holds the privacy key"),
        ({"env": {"WDTSYNC_MYSQL_PASSWORD": "hunter2"}}, "env has WDTSYNC_MYSQL_PASSWORD"),
        ({"secret": {"keys": ["WDTSYNC_MYSQL_URL_FILE"]}}, "Leave out _FILE"),
        ({"secret": {"keys": ["mysql-url"]}}, "^WDTSYNC_"),
        ({"secret": {"keys": ["WDTSYNC_MYSQL_URL"]}}, "The console needs WDTSYNC_CONSOLE_PASSWORD"),
        ({"console": {"ingress": {"enabled": True}}}, "Set console.ingress.host"),
        ({"console": {"replicas": 2}}, "replicas"),
        ({"alerts": {"enabled": True}}, "The alerts need an address"),
        ({"consumer": {"autoscaling": {"enabled": True, "minReplicas": 7}}}, "is above maxReplicas"),
        ({"consumers": {"replicas": 3}}, "consumers"),
    ],
)
def test_a_mistake_is_named(helm, change, words):
    done = helm.run(DOCUMENTED | change, "template")
    assert done.returncode == 1
    assert words in done.stderr
    assert "hunter2" not in done.stderr


def test_a_key_of_a_copied_table_is_not_taken_for_the_privacy_key(helm):
    helm.render(DOCUMENTED | {"config": "[privacy]\nmode = 'drop'\n\n[tables.goods]\nkey = 'id'\n"})


def test_the_documented_values_give_a_standby_and_nothing_optional(helm):
    objects = helm.render(DOCUMENTED)
    replicas = {name: one["spec"]["replicas"] for (kind, name), one in objects.items() if kind == "Deployment"}
    assert replicas == {"wdtsync-poller": 2, "wdtsync-consumer": 2, "wdtsync-console": 1}
    assert {kind for kind, _ in objects} == {"ConfigMap", "Job", "Deployment", "Service"}


def test_an_upgrade_does_not_undo_the_autoscaler(everything):
    assert "replicas" not in everything["Deployment", "wdtsync-consumer"]["spec"]


def test_a_change_of_settings_replaces_every_pod(helm, everything):
    changed = pods(helm.render(EVERYTHING | {"config": EVERYTHING["config"] + "[log]\nlevel = 'debug'\n"}))
    assert [name for name, pod in pods(everything).items() if pod == changed[name]] == []


def test_no_pod_gets_service_links_or_a_writable_root(everything):
    assert pods(everything).keys() == MODELS.keys()
    for pod in pods(everything).values():
        assert pod["spec"]["enableServiceLinks"] is False
        assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


@pytest.mark.parametrize(
    ("key", "programs"),
    [
        ("WDTSYNC_ERP_APP_SECRET", {"poller"}),
        ("WDTSYNC_ACCOUNTS_EAST_ERP_APP_SECRET", {"poller"}),
        ("WDTSYNC_PRIVACY_KEY", {"poller"}),
        ("WDTSYNC_TABLES_GOODS_SOURCE", {"poller", "init"}),
        ("WDTSYNC_CONSOLE_PASSWORD", {"console"}),
        ("WDTSYNC_ALERT_WEBHOOK_URL", {"alerts"}),
        ("WDTSYNC_MYSQL_PASSWORD", MODELS.keys() - {"console"}),
    ],
)
def test_a_secret_reaches_only_the_programs_that_use_it(everything, key, programs):
    assert {name for name in MODELS if SECRETS["wdtsync"][key] in files_of(everything, name).values()} == programs


@pytest.mark.parametrize("program", ["init", "poller", "consumer", "console"])
def test_wdtsync_accepts_the_documented_settings(helm, enter, program):
    enter(helm.render(DOCUMENTED), program)
    assert load_settings(MODELS[program]).mysql.url.user == "writer"


@pytest.mark.parametrize("program", MODELS)
def test_wdtsync_accepts_the_settings_of_several_accounts(everything, enter, program):
    container = enter(everything, program)
    assert unknown_names(account_values()) == {}
    accounts = in_turn(served(), lambda: load_settings(MODELS[program]))
    assert [*accounts] == ["default", "east"]
    for settings in accounts.values():
        assert settings.mysql.url.user == ("reader" if program == "console" else "writer")
        if program not in ("init", "console"):
            assert (settings.metrics.host, settings.metrics.port) == ("0.0.0.0", container["ports"][0]["containerPort"])
        if program == "alerts":
            writable = [mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")]
            assert str(settings.alert.state.parent) in writable
    if program == "poller":
        assert accounts["east"].erp.sid == "东区"
        assert accounts["east"].erp.app_secret.get_secret_value() == "the second account's"


def test_the_console_answers_a_kubelet_and_its_own_names_only(everything, enter, monkeypatch):
    monkeypatch.setattr("ops.console.overview.StatusReader", Mock())  # it would connect to the example's servers
    container = enter(everything, "console")
    settings = load_settings(ConsoleSettings)
    require_password_if_open(settings.console)
    assert settings.console.port == container["ports"][0]["containerPort"]
    app = create_app(settings.console, {"default": Served(settings, validate(CloseSettings, account_values()), None)})
    kubelet = ["10.1.2.3:8686", "[fd00::3]:8686"]
    own = ["books.example.com", "books.internal", "wdtsync-console:8686", "wdtsync-console.finance.svc:8686"]
    path = container["livenessProbe"]["httpGet"]["path"]
    for host, status in (dict.fromkeys([*kubelet, *own], 200) | {"other.example.com": 421}).items():
        assert app.test_client().get(path, headers={"Host": host}).status_code == status, host


def test_the_jobs_are_named_as_the_rules_and_the_dashboard_expect(helm):
    objects = helm.render(EVERYTHING | {"serviceMonitor": {"enabled": True}}, release="other")
    monitor, jobs = objects["ServiceMonitor", "other"]["spec"], {}
    for service in (one for (kind, _), one in objects.items() if kind == "Service"):
        labels, selector = service["metadata"]["labels"], service["spec"]["selector"].items()
        if monitor["selector"]["matchLabels"].items() <= labels.items() and monitor["jobLabel"] in labels:
            assert service["spec"]["ports"][0]["name"] == monitor["endpoints"][0]["port"]
            chosen = [name for name, pod in pods(objects).items() if selector <= pod["metadata"]["labels"].items()]
            jobs[labels[monitor["jobLabel"]]] = chosen
    assert jobs == {f"wdtsync-{name}": [name] for name in ("poller", "consumer", "mirror")}
    texts = (ROOT / "deploy" / name for name in ("alerts.yml", "grafana/dashboards/wdtsync.json"))
    expected = {job for text in texts for job in re.findall(r'job=\\?"([\w-]+)', text.read_text("utf-8"))}
    assert {"wdtsync-poller", "wdtsync-consumer"} <= expected <= jobs.keys()


@pytest.mark.parametrize("release", ["wdtsync", "w" * 53], ids=["usual", "longest"])
def test_the_api_server_accepts_every_object_and_pod(helm, api, namespace, release):
    def try_to_create(one):
        group = "api" if one["apiVersion"] == "v1" else "apis"
        plural = one["kind"].lower() + ("es" if one["kind"].endswith("s") else "s")
        path = f"/{group}/{one['apiVersion']}/namespaces/{namespace}/{plural}?dryRun=All&fieldValidation=Strict"
        api.must("POST", path, one)

    objects = helm.render(EVERYTHING | {"serviceMonitor": {"enabled": True}}, release)
    del objects["ServiceMonitor", release]  # only the Prometheus Operator brings its definition
    for one in objects.values():
        try_to_create(one)
    for name, template in pods(objects).items():
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": template["spec"]}
        try_to_create(pod)
    del pod["spec"]["securityContext"]
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        try_to_create(pod)


def test_programs_change_only_after_init_has_succeeded(helm, api, namespace):
    deployments, seen = f"/apis/apps/v1/namespaces/{namespace}/deployments", set()
    job = f"/apis/batch/v1/namespaces/{namespace}/jobs/wdtsync-init"

    def tags():
        templates = {one["metadata"]["name"]: one["spec"]["template"] for one in api.must("GET", deployments)["items"]}
        return {name: one["spec"]["containers"][0]["image"].rpartition(":")[2] for name, one in templates.items()}

    def new_job():
        reply = api.ask("GET", job)
        return reply.ok and reply.json()["metadata"]["uid"] not in seen and reply.json()

    def deploy(tag, *, succeeds=True):
        """Ends the Job as its controller would. Returns the programs' image tags while it ran."""
        config = f"{EVERYTHING['config']}# {tag}\n"
        values = EVERYTHING | {"image": {"repository": "wdtsync", "tag": tag}, "config": config}
        where = f"--kubeconfig={api.kubeconfig}", f"--namespace={namespace}"
        with ThreadPoolExecutor() as pool:
            running = pool.submit(helm.run, values, "upgrade", "--install", *where, "wdtsync")
            found = wait_until(lambda: running.done() or new_job(), seconds=120)
            assert not running.done(), running.result().stderr
            seen.add(found["metadata"]["uid"])
            name = found["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"]
            mounted = api.must("GET", f"/api/v1/namespaces/{namespace}/configmaps/{name}")
            assert mounted["data"] == {"wdtsync.toml": config}
            meanwhile, now = tags(), found["metadata"]["creationTimestamp"]
            kinds = ("SuccessCriteriaMet", "Complete") if succeeds else ("FailureTarget", "Failed")
            status = {"startTime": now, "conditions": [{"type": kind, "status": "True"} for kind in kinds]}
            status |= {"completionTime": now, "succeeded": 1} if succeeds else {"failed": 3}
            api.must("PATCH", f"{job}/status", {"status": status})
        assert (running.result().returncode == 0) == succeeds, running.result().stderr
        return meanwhile

    programs = [f"wdtsync-{name}" for name in MODELS if name != "init"]
    assert deploy("first") == {}
    assert deploy("broken", succeeds=False) == tags() == dict.fromkeys(programs, "first")

    # The manual's way to stop the programs for an upgrade.
    for name in ("poller", "consumer"):
        api.must("DELETE", f"{deployments}/wdtsync-{name}")
    assert deploy("second") == {f"wdtsync-{name}": "first" for name in ("console", "alerts", "mirror")}
    assert tags() == dict.fromkeys(programs, "second")
