"""The alert rules, their runbooks, and where Alertmanager sends them."""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from scripts import runbooks
from streamdrift.outputs import Verdict
from streamdrift.web.metrics.catalogue import Metric
from tests.deploy.stack import DASHBOARD, QUERIES, ROOT, Stack, program
from tests.kafka.rig import until

RULES = [
    rule
    for group in yaml.safe_load((ROOT / "config/prometheus/rules.yml").read_text())["groups"]
    for rule in group["rules"]
]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
UNIT_TESTS = Path(__file__).with_name("rules.test.yml")
RUNBOOKS = (ROOT / "docs/runbooks.md").read_text()


def test_promtool_passes_the_rules_and_every_alert_has_a_unit_test(unavailable):
    promtool = program("promtool", unavailable)
    subprocess.run([promtool, "check", "config", ROOT / "config/prometheus/prometheus.yml"], check=True)
    subprocess.run([promtool, "test", "rules", UNIT_TESTS], check=True)
    assert set(re.findall(r'alertname(?:="|: )(\w+)', UNIT_TESTS.read_text())) == ALERTS.keys()


def test_every_alert_links_to_its_runbook():
    assert re.findall(r"^### (.+)", RUNBOOKS, re.MULTILINE) == list(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"] == f"{{{{ $externalURL }}}}/user/runbooks.html#{name.lower()}"


def test_the_page_of_runbooks_is_up_to_date():
    assert runbooks.PAGE.read_text() == runbooks.page(), "run `make runbooks`"


def test_prometheus_serves_every_runbook_as_the_compose_file_starts_it(tmp_path, unavailable):
    with Stack(tmp_path, unavailable) as stack:
        stack.start("prometheus")
        page = stack.ask("prometheus", "/user/runbooks.html").decode()
    sections = set(re.findall(r'id="(.+?)"', page))
    assert {name.lower() for name in ALERTS} <= sections
    assert {link.removeprefix("#") for link in re.findall(r'href="(.+?)"', page)} <= sections


def test_alertmanager_names_only_alerts_that_exist():
    for pattern in re.findall(
        r'alertname [=!]~? "?([^]"]+)', (ROOT / "config/alertmanager/alertmanager.yml").read_text()
    ):
        prefix, _, choices = pattern.rstrip(")").rpartition("(")
        for choice in choices.split("|"):
            assert any(re.fullmatch(prefix + choice, name) for name in ALERTS), pattern


def test_rules_dashboard_and_runbooks_use_only_the_metrics_and_labels_of_the_catalogue():
    known = {metric.exposed: {"job", *metric.labels} for metric in Metric}
    variables = [variable["query"] for variable in DASHBOARD["templating"]["list"]]
    for text in [*(rule["expr"] for rule in RULES), *(query for _, query in QUERIES), *variables, RUNBOOKS]:
        for name, selector in re.findall(r"(streamdrift_\w+)(\{.*?\})?", text):
            assert set(re.findall(r'(\w+)[=!]~?"', selector)) <= known[name], text


def test_the_timeline_names_each_verdict_rightly():
    (panel,) = (panel for panel in DASHBOARD["panels"] if panel["type"] == "state-timeline")
    coded = dict(re.findall(r'(\d) \* [^}]+verdict="(\w+)"', panel["targets"][0]["expr"]))
    shown = panel["fieldConfig"]["defaults"]["mappings"][0]["options"]
    assert coded == {code: option["text"] for code, option in shown.items()}
    assert list(coded.values()) == list(Verdict)


SENT = [
    ("DriftSuspected", "page"),
    ("DriftSuspected", "ticket"),
    ("DriftConfirmed", "page"),
    ("DriftConfirmed", "ticket"),
    ("EventsLate", "ticket"),
]
DOWN = "StreamdriftDown", "page"


@pytest.mark.parametrize(
    ("known_day", "sent", "heard"),
    [(False, [*SENT, DOWN], [*SENT[:-1], DOWN]), (True, SENT, SENT[2:])],
    ids=["an outage holds back other tickets, but not drift", "a known day mutes suspicions, and nothing else"],
)
def test_alertmanager_sends_each_severity_its_way(known_day, sent, heard, tmp_path, unavailable):
    def tell(alerts, **times):
        labelled = [{"labels": {"job": "streamdrift", "alertname": n, "severity": s}} | times for n, s in alerts]
        stack.ask("alertmanager", "/api/v2/alerts", json.dumps(labelled).encode())

    with Stack(tmp_path, unavailable) as stack:
        if known_day:  # the runbook's example, with every day a payday
            example = re.search(r"```yaml\n(time_intervals:.*?)```", RUNBOOKS, re.DOTALL)[1].replace('"25"', '"1:-1"')
            unset = "time_intervals:\n  - name: known-days\n    time_intervals: []\n"
            stack.edit("alertmanager/alertmanager.yml", unset, example)
        stack.start("alertmanager")
        tell(sent)
        until(lambda: len(stack.webhook.alerts) >= len(heard))
        # An old alert is sent at once, and so follows any that should have been held back.
        tell([("Last", "page")], startsAt=(datetime.now(UTC) - timedelta(hours=1)).isoformat())
        until(lambda: stack.webhook.told(alertname="Last"))
    told = {(alert["labels"]["alertname"], alert["receiver"]) for alert in stack.webhook.alerts}
    receivers = {"page": "pager", "ticket": "tickets"}
    assert told == {(name, receivers[severity]) for name, severity in [*heard, ("Last", "page")]}
