"""A night on call, on a real broker: from planted drift to the alert's link, the page, the commands and a replay."""

import json
import shlex

from streamdrift.times import HOUR, instant, spoken
from tests.deploy.stack import Stack
from tests.kafka.payments import START, called, payments
from tests.kafka.rig import Rig, until
from tests.report.browsing import chromium, unfold, watched

SAME_FILES = "events.jsonl", "plans.jsonl"


def test_from_an_alert_to_a_new_normal_and_the_same_in_a_replay(broker, tmp_path, unavailable):
    events = payments(hours=42, models=["cards"], drift=lambda hour: hour >= 26)
    events = [{key: value for key, value in event.items() if key != "label"} for event in events]
    night = sum(event["ts"] < START + 31.5 * HOUR for event in events)
    with Rig(broker, tmp_path) as rig, Stack(tmp_path, unavailable) as stack, chromium(unavailable) as browser:
        topics = json.dumps(rig.topics.written())
        own = f"group: {rig.settings.kafka.group}\n  partitions: 2\n  commit_interval: 200ms\ntopics: {topics}"
        stack.edit("compose/settings.yaml", "kafka:19092", f"{broker}\n  {own}\nreference: {{windows: 24}}")
        config, site = ("--config", tmp_path / "config/compose/settings.yaml"), f"http://{stack.address['page']}"

        def judged(hour):
            return until(
                lambda: spoken(instant(START + hour * HOUR)) in (said := called("status", [], *config)) and said
            )

        # The page may be up before the monitor has made its topics.
        stack.start("page")
        assert b"Nothing has been published yet" in stack.ask("page", "/")
        assert "no monitor has run there" in called("status", [], *config, status=2)
        rig.create(2)
        rig.send(events[:night])
        monitor, *_ = map(stack.start, ("streamdrift", "alertmanager", "prometheus"))
        alert = until(lambda: stack.webhook.told(model="cards", severity="page"))[0]
        incident, link = alert["labels"]["incident"], alert["annotations"]["incident_url"]
        assert link == f"{site}/incidents/{incident}"
        assert incident in judged(31)
        until(lambda: b"Waiting for" not in (shown := stack.ask("page", "/")) and b"Reading" not in shown)

        with watched(browser, site) as page:
            until(lambda: incident.encode() in stack.ask("page", "/"))
            page.goto(link)
            unfold(page)
            assert alert["annotations"]["summary"] in page.inner_text("#story")
            assert "amount" in page.inner_text("#moved")
            assert page.get_by_role("img", name="amount, before and after").is_visible()
            lines = map(shlex.split, page.locator(".command code").all_inner_texts())
            offered = {name: arguments for _, name, *arguments in lines}

            assert "is acknowledged" in called("ack", [], *offered["ack"], "--by", "kim")
            assert "(page, acknowledged)" in called("status", [], *config)
            until(lambda: not stack.query("query", query='ALERTS{alertname=~"Drift.*"}')["result"])
            until(lambda: page.reload() and "acknowledged by kim" in page.inner_text("#conclusion"))
            assert "looking into it" in page.inner_text("#conclusion")

            assert "Did you mean 'cards'?" in called("accept", [], "card", *config, status=2)
            assert incident in called("ack", [], "0" * 20, *config, status=2)
            past = "--from", "2024-01-01", "--until", "2024-01-02"
            assert "no verdict is rewritten" in called("expect", [], "cards", *past, *config, status=2)

            # A command that no monitor answers is applied once one is back.
            monitor.terminate()
            assert monitor.wait() == 0
            assert "No monitor answered" in called("accept", [], *offered["accept"], "--wait", 1, status=2)
            stack.start("streamdrift")
            until(lambda: "Open incidents: none" in called("status", [], *config))
            assert "The incident of cards was closed after its last window" in called("status", [], *config)
            soon = "--from", instant(START + 36 * HOUR).isoformat(), "--until", instant(START + 38 * HOUR).isoformat()
            assert "does not page" in called("expect", [], "cards", *soon, "--note", "A sale.", *config)
            rig.send(events[night:])
            assert "stable" in judged(41)
            until(lambda: page.reload() and "Resolved at" in page.inner_text("#conclusion"))
            page.get_by_role("link", name="cards", exact=True).click()
            until(lambda: page.reload() and spoken(instant(START + 41 * HOUR)) in page.inner_text("main"))

        called("report", [], "--out", live := tmp_path / "live", *config)
        called("record", [], rig.topics.scored, file := tmp_path / "night.rec", *config)
        called("replay", [], file, "--out", again := tmp_path / "again", *config)

    assert all((live / name).read_text() == (again / name).read_text() != "" for name in SAME_FILES)
    windows = (live / "windows.jsonl").read_text().splitlines()
    assert windows == (again / "windows.jsonl").read_text().splitlines()[:41]
    after = list(map(json.loads, windows[31:]))
    assert [(each["verdict"], each["expected"]) for each in after] == [("stable", 36 <= n < 38) for n in range(31, 41)]
    assert json.loads((live / "events.jsonl").read_text().splitlines()[-1])["type"] == "resolved"
    for folder in (live, again):
        assert all(text in (folder / "report.html").read_text() for text in ("looking into it", "A sale."))
