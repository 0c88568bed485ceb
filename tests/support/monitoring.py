"""The alert rules and the dashboard in `deploy/`, parsed."""

import json

import yaml

from tests.support.pages import ROOT

DEPLOY = ROOT / "deploy"
[GROUP] = yaml.safe_load((DEPLOY / "alerts.yml").read_text("utf-8"))["groups"]
ALERTS = {rule["alert"]: rule for rule in GROUP["rules"] if "alert" in rule}
PANELS = json.loads((DEPLOY / "grafana/dashboards/wdtsync.json").read_text("utf-8"))["panels"]
TARGETS = [target for panel in PANELS for target in panel.get("targets", [])]
