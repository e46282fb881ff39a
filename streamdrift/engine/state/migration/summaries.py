"""Migrates summaries, and the labels that travel beside them."""

import numpy as np

from streamdrift.engine.state import format1
from streamdrift.engine.state.migration.convert import changed, unchanged
from streamdrift.windows.labels import Labels
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary


def sample(old: format1.Sample) -> Sample:
    return changed(old, Sample, entity=np.zeros(len(old.id), np.uint64))


def summary(old: format1.Summary) -> Summary:
    return changed(old, Summary, sample=sample(old.sample))


def labels(old: format1.Labels) -> Labels:
    return unchanged(old, Labels)
