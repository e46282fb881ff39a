"""Keeps docs/settings.md and the examples in config/ true."""

import json
import re
from pathlib import Path

import numpy as np
import yaml

from streamdrift.config import Settings, load
from streamdrift.config.section import Section
from streamdrift.ingest.columns import YES
from streamdrift.ingest.reading import read_events, read_labels
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.kafka.client.options import client_options
from streamdrift.times import DAY, HOUR

CONFIG = Path(__file__).parents[2] / "config"
PAGE = (CONFIG.parent / "docs/settings.md").read_text()


def keys(section=Settings, prefix=""):
    for name, default in section():
        yield from keys(type(default), f"{prefix}{name}.") if isinstance(default, Section) else [prefix + name]


def written(given, prefix=""):
    for name, value in given.items():
        yield from written(value, f"{prefix}{name}.") if value and isinstance(value, dict) else [prefix + name]


def test_the_page_lists_every_setting_with_its_default():
    rows = re.findall(r"^\| `([\w.]+)` \| `(.+?)` \| \S", PAGE, re.MULTILINE)
    assert sorted(key for key, _ in rows) == sorted(keys())
    assert [key for key, default in rows if load(None, [f"{key}={default}"]) != Settings()] == []


def test_the_example_on_the_page_inherits_as_it_says(tmp_path):
    (file := tmp_path / "settings.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    window = load(file).model("aml").window
    assert (window.size, window.timezone) == (DAY, "Europe/London")


def test_the_file_of_defaults_has_every_setting_at_its_default():
    assert sorted(written(yaml.safe_load((CONFIG / "streamdrift.yaml").read_text()))) == sorted(keys())
    assert load(CONFIG / "streamdrift.yaml") == Settings()


def test_the_card_fraud_example_reads_the_records_in_its_comment():
    settings = load(file := CONFIG / "card-fraud.yaml")
    payment, chargeback = (
        Payloads([json.dumps(json.loads(text.replace("#", ""))).encode()], settings.fields)
        for text in re.findall(r"^#   (\{.*?\})$", file.read_text(), re.MULTILINE | re.DOTALL)
    )
    event, label = read_events(payment, settings), read_labels(chargeback, settings, np.zeros(1, int))
    assert (event.reason[0], event.score[0], event.segment[0]) == (0, 0.02, "GB")
    assert event.features(np.arange(1)).names == ["amount", "country"]
    assert (label.reason[0], label.id[0], label.label[0]) == (0, event.id[0], YES)


def test_the_nightly_example_leaves_other_models_alone():
    settings = load(CONFIG / "aml-nightly.yaml")
    assert (settings.model("aml").window.lateness, settings.model("cards").window.size) == (DAY, HOUR)


def test_the_secure_example_gives_options_that_the_client_takes(monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", "*a: #b")
    monkeypatch.delenv("KAFKA_CA_FILE", raising=False)
    options = client_options(load(CONFIG / "secure.yaml").kafka.client)
    assert (options["security_protocol"], options["sasl_plain_password"]) == ("SASL_SSL", "*a: #b")
