"""What Prometheus is shown."""

import re
import shutil
import subprocess
from collections import Counter
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import pytest
from msgspec.structs import replace as changed
from prometheus_client.parser import text_string_to_metric_families

from streamdrift import outputs
from streamdrift.config import load
from streamdrift.engine.judge.judge import Status
from streamdrift.engine.stage_stats import StageStats
from streamdrift.errors import UserError
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs import Verdict
from streamdrift.outputs.plans import Advice, BacktestScores, LeftOut, PeriodWeight, Plan
from streamdrift.outputs.slices import Condition, Slice
from streamdrift.times import DAY, HOUR, MINUTE, NO_TIME, instant
from streamdrift.web.metrics import models
from streamdrift.web.metrics.catalogue import Metric
from streamdrift.web.metrics.collector import STUCK_SECONDS, Collector
from streamdrift.web.server import listen
from tests.kafka.rig import total

NOW = 20_000 * DAY
AWKWARD = '<script>"a\\b"\n[red]=cmd()'
START, END = instant(NOW - HOUR), instant(NOW)
FIGURES = outputs.Performance(auc=0.9, precision=0.4, recall=None)
INTERVAL, MONEY = outputs.Interval(0.5, 0.4, 0.7), outputs.Money(START, END, 900.0, 300.0, 5000.0)
LABELS = outputs.LabelState(
    0.25,
    START,
    END,
    outputs.Realised(START, END, 40, FIGURES, FIGURES),
    outputs.Harm("missed", START, END, 30, 10, True, changed(MONEY, missed=700.0)),
    outputs.Provisional(START, END, 12, 0.3, outputs.Interval(40, 20, 70), 25, None, INTERVAL),
    MONEY,
)
WINDOW = outputs.Window(
    "cards",
    "7",
    START,
    END,
    4000,
    Verdict.SUSPECTED,
    signals={"score_kl": outputs.Signal(0.08, 0.02, True), "domain_auc": outputs.Signal(float("nan"), 0.6, False)},
    features=[outputs.MovedFeature(f"{AWKWARD}{n}", "shifted", 1.5, True, "") for n in range(20)],
    segments=[outputs.MovedSegment("NL", 300, "flag_rate", 0.2, 0.1)],
    estimated=FIGURES,
    labels=LABELS,
    slices=[Slice([Condition("channel", equals="app: 2")], 0.21, 0.004)],
    paired=outputs.Pairing("6", START, END, 4000, 0.9, 0.01, 0.8, recall=0.6, other_recall=0.1, gain=INTERVAL),
)
INCIDENT = outputs.DriftEvent(
    "e1", "i1", "opened", Verdict.SUSPECTED, "page", "cards", "7", START, START, "Act.", WINDOW
)
STANDING = outputs.Standing(1, [WINDOW], [INCIDENT], NOW, NOW, NOW, 0, {})
PLAN = Plan("p1", "cards", instant(NOW - DAY), END, "uniform", "", 0.02, BacktestScores(3, {}), [])
PLAN = changed(
    PLAN,
    periods=[PeriodWeight(START, END, 1, 2.5)],
    left_out=[LeftOut(START, END, "expected", "")],
    advice=Advice("retrain", "", "7", 0.1, 0.05, 0.15),
)
STATUS = Status("cards", STANDING, PLAN, NOW, silence=0)


class Served:
    def __init__(self):
        self.summarise = StageStats(ready=True, lag={("scored-events", 0): 5}, gaps={"scored-events": 0})
        self.judge = StageStats(ready=True, statuses=[STATUS], model_labels=Counter({("cards", "joined"): 3}))
        self.collector = Collector(load(None, ["topics.labels=labels"]), self.summarise, self.judge)
        self.server = listen("127.0.0.1:0", self.collector)

    def get(self, path):
        with closing(HTTPConnection("127.0.0.1", self.server.server_port)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name, **labels):
        return total(text_string_to_metric_families(self.get("/metrics")[1]), name, **labels)

    def show(self, *windows, **status):
        self.judge.statuses = [replace(STATUS, standing=changed(STANDING, windows=list(windows)), **status)]


@pytest.fixture
def served():
    served = Served()
    yield served
    served.server.shutdown()
    served.server.server_close()


def test_every_metric_in_the_catalogue_is_served_with_its_labels(served):
    unlabelled = replace(STATUS, model="loans", standing=changed(STANDING, last_label=NO_TIME), began=NOW)
    served.judge.statuses.append(unlabelled)
    served.judge.failed, served.judge.losses = {"wallets"}, {"cards": {"late": 1}}
    served.judge.retention, served.judge.judged_until = 30 * DAY, {0: NOW}
    families = text_string_to_metric_families(served.get("/metrics")[1])
    found = {s.name: sorted(s.labels) for f in families for s in f.samples if not s.name.startswith("process_")}
    assert found == {metric.exposed: sorted(metric.labels) for metric in Metric}


def test_the_docs_list_the_catalogue():
    page = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    assert re.findall(r"^\| `streamdrift_.*", page, re.MULTILINE) == [
        f"| `{metric.exposed}` | {', '.join(metric.labels)} | {metric.meaning} |" for metric in Metric
    ]


def test_promtool_accepts_them(served, unavailable):
    if not shutil.which("promtool"):
        unavailable("promtool is not installed: it comes with Prometheus")
    done = subprocess.run(["promtool", "check", "metrics"], input=served.get("/metrics")[1].encode())
    assert done.returncode == 0


def test_an_incident_names_what_is_to_blame_as_plain_text(served):
    assert served.metric("incident_open", severity="page", feature=f"{AWKWARD}0", segment="NL", summary="Act.") == 1
    assert [served.metric("incidents", severity=severity) for severity in ("page", "ticket")] == [1, 0]


def test_slices_money_provisional_figures_pairs_and_advice_have_their_values(served):
    assert served.metric("incident_slice_ratio", slice="channel is app: 2", kind="expected") == 0.004
    assert [served.metric(name, kind="missed") for name in ("money", "harm_money")] == [900, 700]
    assert [served.metric("provisional_missed", bound=each) for each in ("low", "high", "expected")] == [20, 70, 25]
    assert [served.metric("provisional_performance", measure=m, bound="low") for m in ("recall", "precision")] == [
        0.4,
        None,
    ]
    assert served.metric("paired", other="6", measure="other_recall") == 0.1
    assert [served.metric(f"plan_{name}") for name in ("retrain_advised", "positive_weight", "left_out_seconds")] == [
        1,
        2.5,
        3600,
    ]


def test_a_version_that_was_made_a_shadow_stops_paging_before_its_next_window(served):
    families = list(Collector(load(None, ["shadow=['7']"]), served.summarise, served.judge).collect())
    assert total(families, "incident_open", severity="page") is None
    assert [total(families, "incidents", severity=severity) for severity in ("page", "ticket")] == [0, 1]


def test_a_figure_that_is_not_known_is_left_out(served):
    assert served.metric("signal", signal="domain_auc") is None
    assert served.metric("estimated_performance", measure="recall") is None
    assert (served.metric("signal"), served.metric("signal_threshold", signal="score_kl")) == (0.08, 0.02)


def test_labels_from_data_are_capped(served):
    served.show(*(changed(WINDOW, version=str(n), events=n) for n in range(100)))
    assert served.metric("verdict") == models.VERSIONS
    assert served.metric("feature_effect", version="99") == 1.5 * models.FEATURES


def test_a_thin_window_leaves_the_incident_open(served):
    served.show(outputs.Window("cards", "7", START, END, 3, Verdict.INSUFFICIENT))
    assert served.metric("verdict", verdict="insufficient") == served.metric("incident_open") == 1


def test_silence_ends_a_stable_verdict_but_not_an_alarm(served):
    stable = changed(WINDOW, verdict=Verdict.STABLE)
    served.show(stable)
    assert served.metric("verdict", verdict="stable") == 1
    served.show(stable, silence=3 * MINUTE)
    assert served.metric("verdict", verdict="insufficient") == 1
    served.show(WINDOW, silence=3 * MINUTE)
    assert served.metric("verdict", verdict="suspected") == 1


def test_a_judge_that_hears_nothing_does_not_show_stable(served):
    served.show(changed(WINDOW, verdict=Verdict.STABLE))
    served.judge.heard -= 180
    assert served.metric("verdict", verdict="stable") == 0


def test_late_events_are_counted_once_whichever_stage_finds_them(served):
    served.summarise.read = {"scored-events": Counter({Reason.NONE: 90, Reason.LATE: 10})}
    served.judge.judged = Counter({Reason.NONE: 85, Reason.LATE: 5})
    assert [served.metric(f"events_{name}_total") for name in ("read", "summarised", "late")] == [100, 85, 15]


def test_health_follows_the_loops_and_readiness_follows_kafka(served):
    assert [served.get(path)[0] for path in ("/-/healthy", "/-/ready", "/other")] == [200, 200, 404]
    served.summarise.ready = False
    assert served.get("/-/healthy")[0] == 200
    assert served.get("/-/ready") == (503, "Waiting for Kafka: summarise.\n")
    served.judge.beaten -= STUCK_SECONDS + 1
    assert served.get("/-/healthy") == (503, "Stuck: judge.\n")


def test_a_port_in_use_gets_advice(served):
    with pytest.raises(UserError, match=r"set metrics\.listen"):
        listen(f"127.0.0.1:{served.server.server_port}", served.collector)
