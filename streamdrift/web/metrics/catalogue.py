"""Every metric, declared once. docs/metrics.md is tested against this."""

from enum import Enum

PREFIX = "streamdrift_"
_VERSION = "model version"


class Metric(Enum):
    """A metric is named as its member is, in lower case. Those that end in `_total` are counters."""

    def __init__(self, labels: str, meaning: str) -> None:
        self.labels, self.meaning = labels.split(), meaning
        self.exposed = PREFIX + self.name.lower()

    VERDICT = f"{_VERSION} verdict", "1 for the verdict on the latest window, 0 for the others."
    INCIDENT_OPEN = (
        f"{_VERSION} incident severity verdict feature segment summary",
        "1 for each open incident, with what its latest drift event says.",
    )
    INCIDENT_START_TIMESTAMP_SECONDS = f"{_VERSION} incident", "When an open incident began, in event time."
    INCIDENT_ACKNOWLEDGED = f"{_VERSION} incident", "1 while an `ack` of an open incident holds, else 0."
    INCIDENT_SLICE_RATIO = (
        f"{_VERSION} incident slice kind",
        "The observed and the expected share of events in the slice where an open incident lies.",
    )
    INCIDENTS = "model severity", "How many incidents are open."
    SIGNAL = f"{_VERSION} signal", "A signal's value in the latest window, or its distance from the expected level."
    SIGNAL_THRESHOLD = f"{_VERSION} signal", "The value above which a signal counts as exceeded."
    FEATURE_EFFECT = f"{_VERSION} feature", "How far a feature moved in the latest window, in standard deviations."
    WINDOW_EVENTS = _VERSION, "Events in the latest window."
    SHADOW = _VERSION, "1 for a version that scores events and decides nothing, else 0."
    CHANGE_EXPECTED = _VERSION, "1 if an `expect` covers the latest window, else 0."
    PAIRED = f"{_VERSION} other measure", "A version beside another: agreement, overlap, recall and other_recall."
    PAIRED_RECALL_GAIN = f"{_VERSION} other bound", "Its recall less the other's: the value, and its 95% interval."

    ESTIMATED_PERFORMANCE = (
        f"{_VERSION} measure",
        "The task's figures, such as AUC, for the latest window, from its scores.",
    )
    REALISED_PERFORMANCE = f"{_VERSION} measure", "The task's figures for the latest mature windows, from labels."
    PROVISIONAL_PERFORMANCE = (
        f"{_VERSION} measure bound",
        "Precision and recall of the windows that are not mature: the value, and its 95% interval.",
    )
    PROVISIONAL_MISSED = f"{_VERSION} bound", "The positives that those windows missed, likewise, and as expected."
    MONEY = f"{_VERSION} kind", "Money missed, expected to be missed, and blocked, over the last `labels.maturity`."
    HARM_MONEY = f"{_VERSION} kind", "The same for the windows in which labels confirm harm."
    LABEL_JOINABLE_RATIO = _VERSION, "The share of waiting events that a label can be joined to."
    LABEL_COVERAGE_RATIO = _VERSION, "The share of recent events that have a label."
    LAST_LABEL_TIMESTAMP_SECONDS = "model", "The end of the latest window in which a label came."
    LABELS_AWAITED_TIMESTAMP_SECONDS = "model", "Since when labels have been expected, while none has ever come."

    REFERENCE_PROGRESS_RATIO = "model", "How much of the reference has been gathered."
    EVENT_TIME_TIMESTAMP_SECONDS = "model", "The event time that the model has passed in every partition."
    LAST_WINDOW_TIMESTAMP_SECONDS = "model", "The end of the latest window that had events."
    LAST_VERDICT_TIMESTAMP_SECONDS = "model", "The end of the latest window that was not insufficient."
    WINDOW_SIZE_SECONDS = "model", "The length of a window; absent for count windows."
    SILENCE_SECONDS = "model", "How long the scored topic has yielded nothing usable, by the wall clock."
    USUAL_SILENCE_SECONDS = "model", "The longest silence that the model's rhythm explains."
    STALLED_SECONDS = "model", "How long input has come while event time stood still; with no model, for the topic."
    MODEL_FAILED = "model", "1 for a model that a fault has set aside."

    PLAN_AGE_SECONDS = "model", "Event time since the start of the latest plan."
    PLAN_PERIOD_SECONDS = "model", "How often a plan is due."
    PLAN_INFO = "model method", "1, with the method of the latest plan."
    PLAN_GAIN_RATIO = "model", "The share of uniform weights' log loss that the plan's method has saved."
    PLAN_RETRAIN_ADVISED = "model", "1 if the latest plan advises retraining now, and 0 if it advises waiting."
    PLAN_SAVING_RATIO = (
        "model bound",
        "The share of log loss that retraining would save: the value, and its 90% interval.",
    )
    PLAN_POSITIVE_WEIGHT = "model", "The most that the latest plan multiplies the weight of a young positive by."
    PLAN_LEFT_OUT_SECONDS = "model reason", "How much history the latest plan gives no weight."

    EVENTS_READ_TOTAL = "", "Records read from the scored topic."
    EVENTS_SUMMARISED_TOTAL = "", "Events that entered a window."
    EVENTS_REJECTED_TOTAL = "reason", "Records of the scored topic that could not be used."
    EVENTS_LATE_TOTAL = "", "Events whose window had closed."
    EVENTS_SKIPPED_TOTAL = "", "Tombstones, and updates and deletes of a change feed, on the scored topic."
    MODEL_EVENTS_TOTAL = "model", "Events of one model that entered a window."
    MODEL_EVENTS_LOST_TOTAL = "model reason", "Events of one model that were late or rejected."
    LABELS_READ_TOTAL = "", "Records read from the labels topic."
    LABELS_REJECTED_TOTAL = "reason", "Records of the labels topic that could not be used."
    LABELS_UNREADABLE_TOTAL = "", "Events that counted, though the label in them could not be read."
    LABELS_SKIPPED_TOTAL = "", "Tombstones on the labels topic."
    MODEL_LABELS_TOTAL = "model outcome", "Labels that were joined, repeated, unmatched, unsampled or dropped."

    LAG_OFFSETS = "topic partition", "Offsets between what has been read and the end of a partition."
    GAP_OFFSETS_TOTAL = "topic", "Offsets that were deleted before they were read."
    SUMMARIES_JUDGED_TIMESTAMP_SECONDS = "partition", "When the latest judged summary was written, by the wall clock."
    SUMMARIES_RETENTION_SECONDS = "", "How long the summaries topic keeps a summary."
    COMMITS_TOTAL = "stage", "Transactions committed."
    KAFKA_FAILURES_TOTAL = "stage", "Times that a stage lost Kafka and went back to its last commit."
    READY = "stage", "1 while a stage is in its group and Kafka answers."
    LOOP_AGE_SECONDS = "stage", "Time since a stage's loop last came round."
    BUILD_INFO = "version python", "1, with the versions of streamdrift and Python."


Series = tuple[Metric, tuple[object, ...], float | None]  # a metric, its labels' values, and its value if it has one
