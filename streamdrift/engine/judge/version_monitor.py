"""One version of a model: its score levels, what has moved, and the verdict that follows."""

from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from streamdrift.baseline.reference import Reference
from streamdrift.baseline.score_statistics import MEAN, SD_PER_LOGIT
from streamdrift.baseline.scores import VersionBaseline
from streamdrift.drift.alarms import running
from streamdrift.drift.features import FeatureFindings, FeatureState
from streamdrift.drift.releases import vet
from streamdrift.drift.scores import ScoreFindings, ScoreState, judge_scores
from streamdrift.labels.shift import ScoreShift
from streamdrift.outputs import DriftEvent, Verdict, Window
from streamdrift.performance.harm import HarmState
from streamdrift.performance.review import PerformanceReview
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME, Span
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.summary import Summary

MOST_LESSONS = 168  # that a version with little traffic takes to fix its levels
DOUBTS = 2  # windows in a row, unlike those that labels cleared, which bring a suspicion back


class VersionWarmup(Stored, frozen=True):
    """What a version that was released after the reference has shown of its own scale."""

    first: WindowCounts  # stands in until it has had a quiet window
    lessons: list[WindowCounts] = []
    inherited: list[str] = []  # features that had moved, harmlessly, before it came
    shift: float = 0.0  # how far the population had, which its own scores cannot show
    takes_after: str | None = None  # the version of the reference file that it is taken to be


class VersionState(Stored, frozen=True):
    latest: Window  # of any verdict
    judged: Window | None = None
    incident: DriftEvent | None = None  # the latest event of the one that is open
    blamed: bool = False  # whether an alarm of that incident has named a feature
    number: int = 0  # windows judged
    absent: int = 0  # windows in a row in which others were judged and it had no events
    unjudged: int = 0  # the same, counting those in which it had too few
    scores: ScoreState = ScoreState()
    features: FeatureState = FeatureState()
    case: HarmState = HarmState()
    cleared: int = 0  # `DOUBTS` while labels clear its drift, counting down
    shift: float = 0.0  # of its scores while they have moved, in standard deviations

    @property
    def retired(self) -> bool:
        return self.absent >= 3 or self.unjudged >= 24


@dataclass(frozen=True)
class DriftResult:
    """What one window showed without labels."""

    scores: ScoreFindings
    features: FeatureFindings
    since: int | None  # when the model's behaviour as a whole changed
    testable: bool

    @property
    def quiet(self) -> bool:
        return not self.scores.flagged and not self.scores.moved and self.since is None


class VersionMonitor:
    def __init__(self, reference: Reference, schooling: VersionWarmup, progress: VersionState) -> None:
        self._reference, self.schooling, self.progress = reference, schooling, progress

    @cached_property
    def level(self) -> VersionBaseline:
        norms = self._reference.norms
        name = self.schooling.takes_after or self.schooling.first.version
        return VersionBaseline(
            norms,
            self._lessons or [self.schooling.first],
            name == norms.primary,
            self.schooling.shift * (name != norms.primary),
        )

    @property
    def ready(self) -> bool:
        return self.level.primary or len(self._lessons) >= self._reference.norms.windows_to_learn

    @property
    def harmless(self) -> list[str]:
        """The features that have moved under it without an alarm."""
        judged = self.progress.judged
        return [] if not judged or judged.verdict.alarm else list(running(self.progress.features.moved))

    @property
    def population(self) -> float:
        """How far the population has moved, for a successor's labels to be judged by.

        Until labels clear it, a change may be this version's own fault. It is then believed only if upward, which
        errs towards expecting missed positives.
        """
        shift = self.progress.shift
        return self.schooling.shift + (shift if self.progress.cleared else max(0.0, shift))

    def sight(self, span: Span, summary: Summary) -> DriftResult:
        progress, lesson, ready = self.progress, WindowCounts.of(span, summary), self.ready
        features, number = self._reference.features, progress.number + 1
        sample = summary.sample.uniform()
        vetting = None if ready else vet(lesson, sample, self._reference.norms, features.profile)
        score_state, scores = judge_scores(progress.scores, lesson, number, self.level, vetting)
        feature_state, found = features.judge(progress.features, sample, span, number, scores)
        shift = 0.0 if scores.since is None else float(scores.offsets[MEAN]) * SD_PER_LOGIT
        shift = (shift + progress.shift) / 2 if shift and progress.shift else shift
        self.progress = replace(progress, number=number, scores=score_state, features=feature_state, shift=shift)

        # Until its scores can be judged, a release answers for the features that scores follow.
        stirring = [] if ready else [name for name, streak in feature_state.moved.items() if streak.stirring]
        suspect = [name for name in stirring if features.matters(name) and name not in self.schooling.inherited]
        starts = [found.since[name] for name in suspect if name in found.since]
        found.moved.sort(key=lambda feature: bool(starts) and feature.name not in suspect)
        since = min(starts if scores.since is None else [*starts, scores.since], default=None)
        sighting = DriftResult(scores, found, since, ready or bool(found.signals) or "flag_rate" in scores.signals)
        if (progress.cleared or (sighting.quiet and not suspect)) and not progress.case.harm:
            self._learn(lesson)
        return sighting

    def weigh(self, review: PerformanceReview) -> None:
        self.progress = replace(self.progress, case=review.advance(self.progress.case))

    def conclude(self, sighting: DriftResult, review: PerformanceReview | None) -> tuple[Verdict, bool, int]:
        """The verdict, whether it rests on labels, and since when the scores or features have shown it."""
        cleared, scores = self.progress.cleared, sighting.scores
        if sighting.since is None or self.progress.case.harm:
            cleared = 0
        elif review and review.clears(
            ScoreShift(scores.offsets, scores.errors, scores.flag_change), sighting.since, lenient=cleared > 0
        ):
            cleared = DOUBTS
        elif cleared and (scores.flagged or not self.ready):
            cleared -= 1
        self.progress = replace(self.progress, cleared=cleared)

        since = scores.segments_since if sighting.since is None else sighting.since
        if self.progress.case.harm:
            return Verdict.CONFIRMED, True, NO_TIME if since is None else since
        if since is not None:
            return Verdict.VIRTUAL if cleared else Verdict.SUSPECTED, cleared > 0, since
        if sighting.features.first is not None:
            return Verdict.VIRTUAL, False, sighting.features.first
        return Verdict.STABLE if sighting.testable else Verdict.REFERENCE, False, NO_TIME

    @property
    def _lessons(self) -> list[WindowCounts]:
        own = self._reference.norms.lessons.get(self.schooling.takes_after or self.schooling.first.version, [])
        return own + self.schooling.lessons

    def _learn(self, lesson: WindowCounts) -> None:
        lessons = self._lessons
        enough = sum(each.scores.total for each in lessons) >= self._reference.norms.events_to_learn
        if not self.level.primary and not (self.ready and enough) and len(lessons) < MOST_LESSONS:
            self.schooling = replace(self.schooling, lessons=[*self.schooling.lessons, lesson])
            del self.level
