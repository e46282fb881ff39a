from datetime import UTC, datetime

import pytest

from streamdrift.config import Settings, load
from streamdrift.config.loading import load_mapping
from streamdrift.errors import UserError
from streamdrift.times import DAY, HOUR, MINUTE

SECRET = "hunter2"


@pytest.fixture
def saved(tmp_path):
    def save(text, *overrides, encoding="utf-8"):
        (file := tmp_path / "settings.yaml").write_bytes(text.encode(encoding))
        return load(file, overrides)

    return save


def refusal(function, *arguments):
    with pytest.raises(UserError) as caught:
        function(*arguments)
    return str(caught.value)


def test_overrides_lie_over_the_file_and_the_last_wins(saved):
    window = saved("window: {size: 1d, lateness: 2h}", "window.size=5m", "window.size=1h30m").window
    assert (window.size, window.lateness, window.idle) == (90 * MINUTE, 2 * HOUR, 90 * MINUTE)


def test_a_model_inherits_key_by_key(saved):
    settings = saved("window: {lateness: 1d}\nmodels:\n  aml.v2: {cutoff: 0.9}", "models.aml.v2.window.size=7d")
    own = settings.model("aml.v2")
    assert (own.cutoff, own.window.size, own.window.lateness) == (0.9, 7 * DAY, DAY)
    assert settings.model("cards").window.size == HOUR


def test_a_size_without_a_unit_counts_events():
    assert load(None, ["window.size=60_000"]).window.counted
    assert not load(None, ["window.size=1m"]).window.counted


def test_python_values_give_the_same_settings_as_text():
    given = {"window": {"size": 500}, "reference.since": datetime(2026, 3, 1, tzinfo=UTC), "fields.exclude": ["a"]}
    written = ["window.size=500", "reference.since=2026-03-01T00:00Z", "fields.exclude=[a]"]
    assert load_mapping(None, given) == load(None, written)


def test_yaml_does_not_choose_the_types(saved):
    settings = saved(
        "fields: {segment: no, exclude: [on, 010]}\nalerts: {false_alarm_rate: 1e-2}\n"
        "kafka:\n  client:\n    sasl_plain_password: 12:30\nreference: {since: 20260314}\nmodels: {7: {}}"
    )
    assert (settings.fields.segment, settings.fields.exclude) == ("no", ("on", "010"))
    assert settings.alerts.false_alarm_rate == 0.01
    assert settings.kafka.client == {"sasl_plain_password": "12:30"}
    assert settings.reference.since == datetime(2026, 3, 14)
    assert list(settings.models) == ["7"]


def test_variables_come_from_the_environment(saved, monkeypatch):
    monkeypatch.setenv("SIZE", "6h")
    monkeypatch.delenv("UNSET", raising=False)
    settings = saved("window:\n  size: ${SIZE}\n  lateness: ${UNSET:-5m}", "kafka.group=drift-${SIZE}")
    assert (settings.window.size, settings.window.lateness, settings.kafka.group) == (6 * HOUR, 5 * MINUTE, "drift-6h")
    assert "UNSET is not set" in refusal(saved, "cutoff: ${UNSET}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(saved, encoding):
    assert saved("---\r\nfields:\r\n  segment: région  # here\r\n", encoding=encoding).fields.segment == "région"


@pytest.mark.parametrize("text", ["", "# nothing", "window:\n#  size: 1d", "kafka:\n  client:", "fields:\n  exclude:"])
def test_lines_that_are_commented_out_leave_the_defaults(saved, text):
    assert saved(text) == Settings()


def test_an_empty_section_of_a_model_still_inherits(saved):
    assert saved("window: {size: 1d}\nmodels:\n  aml:\n    window:\n  cards:").model("aml").window.size == DAY


def test_an_anchor_can_be_merged(saved):
    settings = saved("models:\n  a: &nightly {cutoff: 0.9, window: {size: 1d}}\n  b: {<<: *nightly, cutoff: 0.8}")
    assert (settings.model("b").cutoff, settings.model("b").window.size) == (0.8, DAY)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("window: {sise: 1h}", "Unknown setting `window.sise`. Did you mean `window.size`?"),
        ("Window: {size: 1h}", "Did you mean `window`?"),
        ("windw:", "Did you mean `window`?"),
        ("lateness: 1h", "Did you mean `window.lateness`?"),
        ("window.size: 1h", "each part of the name on a line of its own"),
        ("labels: {xyz: 1}", "Choose from: maturity, absent, budget."),
        ("models: {aml: {window: {sise: 1h}}}", "Did you mean `models.aml.window.size`?"),
        ("models: {aml: {topics: {scored: p}}}", "Only these can differ by model: task, fields, values, cutoff"),
        ("cutoff: 0.5\nwindow: {}\ncutoff: 0.6", "line 3: `cutoff` is given twice"),
        ("window:\n  size: 1h\n  size: 2h", "line 3: `size` is given twice"),
        ("window:\n\tsize: 1h", "line 2, is not valid YAML"),
        ("window: &loop {size: *loop}", "refers to itself"),
        ("- cutoff", "must hold settings as `key: value` lines"),
        ("fields:\n  score:", "`fields.score` (null): it needs one value"),
    ],
)
def test_a_mistake_in_a_file_is_named(saved, text, said):
    assert said in refusal(saved, text)


@pytest.mark.parametrize(
    ("override", "fix"),
    [
        ("window.size=1 hour", "such as 90s, 15m, 1h or 7d"),
        ("window.size=5,000", "a number of events such as 5000"),
        ("window.size=0", "a number of events such as 5000"),
        ("window.size=999999999999d", "at most 36500d"),
        ("window.lateness=60", "with its unit"),
        ("window.timezone=London", "such as Europe/London"),
        ("window.min_events=many", "valid integer"),
        ("cutoff=50", "between 0 and 1"),
        ("cutoff=nan", "between 0 and 1"),
        ("alerts.rule=clasic", "'calibrated' or 'classic'"),
        ("alerts.false_alarm_rate=5", "less than or equal to 0.1"),
        ("reference.since=03/04/2026", "as 2026-03-14"),
        ("reference.since=2026", "as 2026-03-14"),
        ("fields.time_format=dd/MM/yyyy", "such as %d/%m/%Y"),
        ("fields.time_format=%d %d", "such as %d/%m/%Y"),
        ("fields.exclude=a,b", "such as [a, b]"),
        ("fields.features=amount", "such as [amount, country]"),
        ("topics.scored=my topic", "letters, digits"),
        ("kafka.bootstrap_servers=PLAINTEXT://kafka:9092", "host:port"),
        ("metrics.listen=9733", "host:port"),
        ("retraining=null", "it is a section"),
        ("models.aml.window.size=soon", "such as 90s"),
    ],
)
def test_a_bad_value_is_named_with_its_fix(override, fix):
    message = refusal(load, None, [override])
    assert f"Bad value for `{override.partition('=')[0]}`" in message
    assert fix in message


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("window.size=15", "give it a unit (15m)"),
        ("alerts.exceeded=6", "above of_last (5)"),
        ("topics.drift=scored-events", "scored-events is named twice"),
        ("window.size", "--set window.size needs the form key=value"),
    ],
)
def test_settings_that_do_not_fit_together(override, said):
    assert said in refusal(load, None, [override])


def test_a_file_that_cannot_be_read(saved, tmp_path):
    assert "No such file" in refusal(load, tmp_path / "absent.yaml")
    assert "save it as UTF-8" in refusal(lambda: saved("fields: {segment: région}", encoding="cp1252"))


@pytest.mark.parametrize(
    "text",
    [
        "kafka:\n  client:\n    sasl_plain_password: *SECRET",
        "kafka:\n  client:\n    sasl_plain_password: @SECRET",
        "kafka:\n  client:\n    sasl_plain_password: 'SECRET",
        "kafka:\n  client:\n    sasl_plain_password:SECRET",
        "kafka:\n  client: {sasl_plain_password:SECRET}",
        "kafka:\n  client: {sasl_plain_password: abc,SECRET}",
        "kafka:\n  client: {ssl_password: SECRET, ssl_password: SECRET}",
        "kafka:\n  sasl_plain_password: SECRET",
        "kafka:\n  bootstrap_servers: me:SECRET@kafka:9092",
        "client:\n  sasl_plain_password: SECRET",
        "cutoff: 0.5\n  sasl_plain_password:SECRET",
        "models:\n  - kafka: {client: {sasl_plain_password: SECRET}}",
        "registry: {password: [SECRET]}",
        "registry: {url: 'https://me:SECRET@registry'}",
    ],
)
def test_no_error_in_a_file_shows_a_password(saved, text):
    assert SECRET not in refusal(saved, text.replace("SECRET", SECRET))


@pytest.mark.parametrize("rest", [":SECRET", ": SECRET==", " SECRET", "=[SECRET", "={SECRET}"])
def test_no_error_in_an_override_shows_a_password(rest):
    assert SECRET not in refusal(load, None, ["kafka.client.sasl_plain_password" + rest.replace("SECRET", SECRET)])


def test_settings_never_print_a_password():
    settings = load(None, [f"kafka.client.sasl_plain_password={SECRET}", f"registry.password={SECRET}"])
    assert SECRET not in f"{settings} {settings!r} {settings.written()}"
