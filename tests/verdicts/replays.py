"""Replays made-up traffic, and reads the verdicts as a string with a letter for each window."""

import streamdrift

LETTERS = {"reference": ".", "insufficient": "?", "stable": "-", "virtual": "v", "suspected": "S", "confirmed": "C"}
REFERENCE, ONSET = 48, 60


def replay(events, **settings):
    """A double underscore in a setting's name stands for its dot."""
    given = {name.replace("__", "."): value for name, value in settings.items()}
    return streamdrift.replay(events, {"reference.windows": REFERENCE, "retraining.period": None} | given)


def letters(result, version=None):
    return "".join(LETTERS[window.verdict] for window in result.windows if version in (None, window.version))


def story(result):
    return [(event.type, event.verdict, event.severity) for event in result.events]


def blamed(result):
    return [(feature.name, feature.change) for feature in result.windows[-1].features]
