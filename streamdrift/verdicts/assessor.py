"""Turns one model's windows into verdicts and incidents."""

from collections import Counter

from streamdrift.times import NO_TIME, instant
from streamdrift.verdicts.records import Standing, Verdict, Window


class Assessor:
    wants_file = False
    blank = False

    def __init__(self, model, settings, fields, joins, stored):
        self.model, self.label_counts = model, Counter()

    def cutoff(self, version):
        return 1024

    def close(self, span, summaries, labels, final):
        return [
            Window(self.model, s.slot.version, instant(span.start), instant(span.end), s.events, Verdict.REFERENCE)
            for s in summaries
        ]

    def standing(self):
        return Standing(0, [], [], NO_TIME, NO_TIME, 0, {})

    def parts(self):
        return {}
