"""From payments on Kafka to a page, through the services of docker-compose.yml."""

import json
import re
import subprocess
import time
from string import Template
from uuid import uuid4

import pytest
import yaml

from streamdrift.demo.payments import END
from streamdrift.times import millis
from tests.deploy.stack import DASHBOARD, QUERIES, Stack, program
from tests.kafka.payments import START, called, payments, written
from tests.kafka.rig import PATIENCE, until

DEMO = "card-fraud"
NOT_IN_THE_DEMO = {"Money", "Side by side", "Where it lies"}  # it names no amount, has no shadow, and may have no slice


class Deployment(Stack):
    def up(self, broker):
        name = f"test-{uuid4().hex[:8]}"  # as other tests share the broker
        topics = {role: f"{name}-{role}" for role in ("scored", "drift", "plans", "rejected")}
        self.edit("compose/settings.yaml", "kafka:19092", f"{broker}\n  group: {name}\ntopics: {json.dumps(topics)}")
        self.began, feed = time.time(), self.start("feed")
        self.start("alertmanager")
        self.start("prometheus")
        self.monitor = self.start("streamdrift")
        assert feed.wait(4 * PATIENCE) == 0
        until(lambda: self.now(f"streamdrift_last_window_timestamp_seconds >= {END.timestamp() - 3600}"))

    def now(self, query):
        return self.query("query", query=query)["result"]

    def ever(self, query):
        return self.query("query_range", query=query, start=self.began, end=time.time(), step=2)["result"]


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory, unavailable):
    with Deployment(tmp_path_factory.mktemp("stack"), unavailable) as stack:
        stack.up(broker)
        yield stack


def demo_events(stack):
    return [json.loads(line) for line in (stack.folder / "feed/demo/events.jsonl").read_text().splitlines()]


def test_the_feed_pages_someone_in_the_words_of_the_demo(stack):
    page = until(lambda: stack.webhook.told(alertname="DriftConfirmed", model=DEMO))[0]
    assert page["receiver"] == "pager"
    alarms = {event["summary"] for event in demo_events(stack) if event["severity"] != "info"}
    assert {alert["annotations"]["summary"] for alert in stack.webhook.told(model=DEMO)} <= alarms


def test_the_monitor_has_the_settings_that_the_demo_asks_for(stack):
    asked, given = (
        yaml.safe_load((stack.folder / name).read_text())
        for name in ("feed/demo/settings.yaml", "config/compose/settings.yaml")
    )
    assert asked.items() <= given.items()


def test_promtool_accepts_the_metrics(stack, unavailable):
    check = [program("promtool", unavailable), "check", "metrics"]
    subprocess.run(check, input=stack.ask("streamdrift", "/metrics"), check=True)


def test_every_variable_of_the_dashboard_has_values_and_every_query_has_data(stack):
    chosen = {"job": "streamdrift", "model": DEMO, "signal": "score_kl", "__rate_interval": "10s"}
    for variable in (each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"):
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        values = stack.query(f"label/{label}/values", **{"match[]": Template(series).substitute(chosen)})
        assert chosen[variable["name"]] in values
    assert {title for title, query in QUERIES if not stack.ever(Template(query).substitute(chosen))} <= NOT_IN_THE_DEMO


def test_a_restart_resolves_nothing(stack):
    def fired():
        rules = [rule for group in stack.query("rules")["groups"] for rule in group["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}
        return [(alert["labels"], alert["activeAt"]) for alert in stack.query("alerts")["alerts"]]

    def rules_have_seen(condition):
        since = float(until(lambda: stack.now(f"timestamp({condition})"))[0]["value"][1])
        until(lambda: stack.now(f'timestamp(ALERTS{{alertname="DriftConfirmed"}}) > {since}'))

    last = demo_events(stack)[-1]["window"]
    blamed = last["features"][0]["name"] if last["features"] else ""
    until(lambda: stack.now(f'ALERTS{{alertname="DriftConfirmed", feature="{blamed}"}}'))
    (before,) = [alert for alert in fired() if alert[0].get("model") == DEMO and "incident" in alert[0]]
    stack.monitor.terminate()
    assert stack.monitor.wait(PATIENCE) == 0
    rules_have_seen("up == 0")
    stack.monitor = stack.start("streamdrift")
    rules_have_seen("streamdrift_incidents")
    assert before in fired()


def test_planted_drift_reaches_the_webhook_with_the_model_and_the_feature_to_blame(stack):
    events = payments(hours=174, models=["transfers"], per_hour=60, drift=lambda hour: hour >= 170)
    file = written([event | {"ts": event["ts"] - START + millis(END)} for event in events], stack.folder)
    called("publish", [], file, "--config", stack.folder / "config/compose/settings.yaml")
    page = until(lambda: stack.webhook.told(model="transfers", feature="amount"))[0]
    assert page["receiver"] == "pager"
    assert re.search(r"model transfers .* feature amount shifted up", page["annotations"]["summary"])
    assert stack.now(Template(dict(QUERIES)["Where it lies"]).substitute(job="streamdrift", model="transfers"))
    assert stack.now(f'ALERTS{{alertname="DriftConfirmed", model="{DEMO}"}}')  # after a week of empty windows
    assert "DriftConfirmed" not in {group["alertname"] for group in stack.webhook.resolved}
