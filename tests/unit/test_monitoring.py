"""The alert rules and the dashboard name only metrics and runbook sections that exist."""

import re

from core.status import metrics
from tests.support.monitoring import ALERTS, GROUP, TARGETS
from tests.support.pages import page


def test_each_alert_links_to_its_own_section_of_the_runbook():
    headings = re.findall(r"^### (Wdtsync\w+)$", page("how-to/operate"), re.MULTILINE)
    links = {name: rule["annotations"]["runbook"] for name, rule in ALERTS.items()}
    assert links == {heading: f"docs/how-to/operate.md#{heading.lower()}" for heading in headings}


def test_every_metric_named_is_a_declared_one():
    declared = [metric for group in (metrics.PIPELINE, metrics.POLLER, metrics.CONSUMER) for metric in group.declared]
    known = {metric.name + "_bucket" * (metric.kind == "histogram") for metric in declared}
    known |= {rule["record"] for rule in GROUP["rules"] if "record" in rule}
    expressions = "\n".join(item["expr"] for item in GROUP["rules"] + TARGETS)
    # What is left without comments, matchers, ranges, label lists, functions and numbers.
    bare = re.sub(r"#.*|{.*?}|\[.*?]|\b(by|on|group_left) \(.*?\)|\w+\(|\b\d[\w.]*", " ", expressions)
    named = set(re.findall(r"[\w:]+", bare)) - {"and", "or", "unless", "offset", "sum", "min", "max", "count"}
    assert named - known == {"up", "ALERTS", "process_resident_memory_bytes"}
