"""The page of `streamdrift serve`."""

import gzip
import shlex
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from rich_result import TEXT, enriched

from streamdrift import write_report
from streamdrift.outputs.operations import Applied, Command
from streamdrift.outputs.status import MonitorStatus
from streamdrift.report.history import History
from streamdrift.report.page import history_of
from streamdrift.times import MINUTE
from streamdrift.web.page.app import create_app
from streamdrift.web.page.listener import Listener
from streamdrift.web.page.shown import Shown
from tests.kafka.payments import called, command
from tests.kafka.rig import Spawned, until
from tests.report.browsing import unfold, watched

PHONE = {"width": 360, "height": 740}


def client(history, hosts=(), **shown):
    return create_app(Shown("a test", history=history, **shown), hosts).test_client()


def test_a_replays_folder_shows_all_that_is_known_as_text_at_a_phones_width(browser, drifted, tmp_path):
    result = enriched(drifted)
    result.write(tmp_path)

    def seen(page):
        unfold(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert page.locator("img, svg a").count() == 0
        text = page.inner_text("main")
        assert not {"None", "nan", "NaN", "undefined"} & set(text.split())
        return text

    labels = [
        "Positives missed, provisional",
        "210 to 730",
        "41% to 72%",
        "12,345",
        "67,890",
        "only 40% of the waiting",
    ]
    incident = [f"channel is app {TEXT} and amount is above 900: 21%", f"id {TEXT}", f"note {TEXT}", "9,876"]
    model = [f"next {TEXT}", f"here {TEXT}", "+10.0 points", "Retrain now.", "5% to 19%", f"broken {TEXT}"]
    months = [
        "▲ 0.300",
        "△ 0.150",
        "○ 0.300",
        "-0.250",
        "0.567",
        "2026-03 provisional",
        "0.62",
        f"kim {TEXT}",
        "A sale.",
    ]
    with closing(Spawned(command("serve", [], tmp_path, "--listen", "127.0.0.1:0"), tmp_path / "serve.log")) as server:
        site = until(lambda: server.log.partition("The page is at ")[2].strip())
        with watched(browser, site) as page:
            page.set_viewport_size(PHONE)
            page.goto(site)
            assert "1 alarm open, and acknowledged." in seen(page)
            page.click(".teaser")
            page.wait_for_url(f"{site}incidents/{result.events[-1].incident}")
            text = seen(page)
            assert [each for each in labels + incident if each not in text] == []
            drawn = page.get_by_role("img", name="Scores, before and after").evaluate("chart => chart.data")
            assert drawn[1]["y"] in [evidence.scores.window for evidence in result.evidence.values()]
            assert shlex.split(page.locator(".command code").last.inner_text())[1:3] == ["accept", TEXT]
            page.click("h1 a")
            page.wait_for_url(lambda url: "/model?" in url)
            text = seen(page)
            assert [each for each in labels + model if each not in text] == []
            page.click("text=Monthly evidence")
            page.wait_for_url(lambda url: "/months?" in url)
            text = seen(page)
            assert [each for each in months if each not in text] == []
        server.stop()
    with watched(browser, address := write_report(result, tmp_path).as_uri()) as page:
        page.set_viewport_size(PHONE)
        page.goto(address)
        text = seen(page)
        assert [each for each in labels + incident + model + months if each not in text] == []


@pytest.mark.parametrize("kept", ["nothing", "events", "resolution", "status", "windows"])
def test_every_page_opens_with_only_a_part_of_the_history(drifted, kept):
    """As it is after an upgrade, after retention, or while the topics are being read."""
    resolution = replace(drifted.events[-1], type="resolved")
    parts = {
        "events": drifted.events,
        "resolution": [resolution],
        "status": drifted.details,
        "windows": drifted.windows,
    }
    history = History(parts.get(kept, []))
    pages = client(history, patience=MINUTE)
    paths = ["/", "/incidents", *(f"/incidents/{id}" for id in history.incidents)]
    paths += [
        f"/{page}?name={name}&days={days}"
        for name in history.models
        for page in ("model", "months")
        for days in (2, "all")
    ]
    assert {pages.get(path).status_code for path in paths} == {200}


def test_a_calm_page_does_not_pass_for_the_present_once_the_monitor_is_silent(drifted):
    history = History(window for window in drifted.windows if not window.verdict.alarm)
    pages = client(history, patience=3 * MINUTE)
    history.add(MonitorStatus(datetime.now(UTC)))
    assert "No alarm is open." in pages.get("/").text
    history.add(MonitorStatus(datetime.now(UTC) - timedelta(minutes=4), failed=["loans"]))
    said = pages.get("/").text
    assert all(text in said for text in ("the present is not known", "This may be out of date", "set aside loans"))


def test_an_alarm_is_marked_as_accepted_until_the_next_window(drifted):
    *earlier, last = drifted.windows
    assert (earlier[-1].verdict.alarm, last.verdict.alarm) == (True, True)
    accept = Command("1", "accept", last.model, "kim", last.start)

    def marked(*records):
        return "accepted since" in client(History([*earlier, *records])).get("/").text

    assert marked(applied := Applied(accept, last.start, False, "It is accepted."))
    assert not marked(replace(applied, refused=True))
    assert not marked(applied, last)


def test_an_alarm_whose_drift_events_are_gone_still_shows(drifted):
    said = client(History(drifted.details), patience=MINUTE).get("/").text
    assert "1 alarm open." in said
    assert drifted.events[-1].incident in said


def test_it_answers_only_to_its_own_names_and_only_reads(drifted):
    pages = client(history_of(drifted), ["Drift.example.com"])
    for host in ("localhost:9734", "127.0.0.1:9734", "[::1]:9734", "drift.example.com"):
        assert pages.get("/", headers={"Host": host}).status_code == 200
    for host in ("other.example.com", "localhost.example.com:9734", "127.0.0.1.example.com", "[", "x@localhost"):
        refused = pages.get("/", headers={"Host": host, "X-Forwarded-Host": "localhost"})
        assert (refused.status_code, "default" in refused.text) == (400, False), host
    assert pages.post("/").status_code == 405
    assert "script-src 'self';" in pages.get("/").headers["Content-Security-Policy"]
    assert gzip.decompress(pages.get("/", headers={"Accept-Encoding": "gzip"}).data) == pages.get("/").data


def test_a_wrong_address_is_explained(drifted):
    pages = client(history_of(drifted))
    for path, status in (
        ("/incidents/<b>", 404),
        ("/model?name=<b>", 404),
        ("/model?name=default&days=x", 400),
        ("/assets/base.html", 404),
    ):
        response = pages.get(path)
        assert (response.status_code, "See the open incidents" in response.text, "'<b>" in response.text) == (
            status,
            True,
            False,
        )


@pytest.mark.parametrize("name", [TEXT, "--set", "a\nb `c`"])
def test_a_copied_command_gives_the_shell_the_name_unchanged(name):
    line = (
        Shown("", options=["--config", "my file"]).command("accept", name).replace("streamdrift", r"printf '%s\0'", 1)
    )
    words = subprocess.run(["sh", "-c", line], capture_output=True, text=True, check=True).stdout.split("\0")[1:-1]
    assert words == (["--config", "my file", "--", name] if name == "--set" else [name, "--config", "my file"])


def test_a_mistake_in_starting_it_gets_its_cause(drifted, tmp_path):
    def refusal(*words):
        return called("serve", [], tmp_path, *words, status=2)

    anywhere = "--listen", "127.0.0.1:0"
    assert "Name a folder that" in refusal(*anywhere)
    drifted.write(tmp_path)
    (tmp_path / "windows.jsonl").write_bytes((tmp_path / "windows.jsonl").read_bytes()[:-9])
    assert "Line 30 of" in refusal(*anywhere)
    assert "Give host:port" in refusal("--listen", "9734")
    assert "is not a host's name" in refusal(*anywhere, "--allow-host", "https://drift.example.com")
    taken = Listener("127.0.0.1:0", ())
    assert "Give --listen another" in refusal("--listen", taken.url.split("/")[2])
