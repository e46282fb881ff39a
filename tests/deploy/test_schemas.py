"""The JSON Schemas in config/schemas."""

import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from scripts.schemas import FOLDER, schemas
from streamdrift.config import load
from streamdrift.errors import UserError
from tests.kafka.payments import SMALL, payments, replayed


def validator(name):
    schema = json.loads((FOLDER / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_they_are_current():
    assert {file.name: file.read_text() for file in FOLDER.iterdir()} == schemas(), "run `make schemas`"


def test_real_drift_events_and_plans_conform(tmp_path):
    events, plans = replayed(payments(hours=72, models=["cards"]), SMALL, tmp_path)
    assert {event["type"] for event in events} >= {"opened", "resolved"}
    assert plans
    for schema, records in ((validator("drift-event"), events), (validator("plan"), plans)):
        for record in records:
            schema.validate(record)
        assert not schema.is_valid(records[0] | {"model": None})


@pytest.mark.parametrize("file", sorted(FOLDER.parent.glob("*.yaml")), ids=lambda file: file.name)
def test_the_example_settings_conform(file):
    validator("settings").validate(yaml.safe_load(file.read_text()))


@pytest.mark.parametrize(
    "text",
    [
        "window:\nmodels:\nkafka:\n  client:",
        "window: {size: 5000, lateness: 0}",
        "kafka: {bootstrap_servers: ['a:9092', 'b:9092']}",
        "reference: {windows: '${WINDOWS:-24}', since: '2026-03-14'}",
        "models: {aml: {cutoff: 0.9, retraining: {period: null}}}",
        "window: {sise: 1h}",
        "alerts: {rule: strict}",
        "reference: {windows: 1}",
        "models: {aml: {topics: {scored: aml}}}",
    ],
)
def test_the_settings_schema_agrees_with_the_loader(text, tmp_path):
    (file := tmp_path / "settings.yaml").write_text(text)
    if validator("settings").is_valid(yaml.safe_load(text)):
        load(file)
    else:
        with pytest.raises(UserError, match=r"Unknown setting|Bad value"):
            load(file)
