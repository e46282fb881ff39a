"""Why a record is not summarised."""

from enum import IntEnum

from streamdrift.config import limits


class Reason(IntEnum):
    """Why a record is not summarised. Its `label` is its name in headers and metrics."""

    advice: str

    def __new__(cls, value: int, advice: str = "") -> "Reason":
        reason = int.__new__(cls, value)
        reason._value_, reason.advice = value, advice
        return reason

    NONE = 0, "nothing is wrong"
    TOMBSTONE = 1, "the record has no value, or is an update or a delete in a change feed, and so no new event"
    LATE = 2, "its window had closed; if events come in batches, set window.lateness to a batch's span, such as 1d"
    NOT_JSON = 3, "the record is not JSON, or is cut off"
    NOT_OBJECT = 4, "the record is not a JSON object"
    NO_SCORE = 5, "the score is missing, null or NaN; if it has another name, set fields.score"
    BAD_SCORE = (
        6,
        "the score is not a number within values.score_range, "
        "which by default fits a probability, not a percentage or a logit",
    )
    NO_TIME = 7, "the time is missing; if it has another name, set fields.time"
    BAD_TIME = (
        8,
        "a time is neither RFC 3339 nor an epoch number of 1980 or later; "
        "set fields.time_format or fields.label_time_format",
    )
    FUTURE = (
        9,
        (
            "the time is ahead of its record's timestamp or of the clock, or a year after the rest of a file; "
            "mend the producer's clock or, if it writes local times with no offset, set window.timezone; "
            "for a number such as 2026030214, set fields.time_format"
        ),
    )
    BAD_LABEL = (
        10,
        (
            "the label is missing, or is neither yes nor no; name its field in fields.label and its words in "
            "values.positive and values.negative or, if only positives are reported, set labels.absent to negative"
        ),
    )
    BAD_FLAG = 11, "the flag is not true or false; list the decisions that count as acting in values.flagged"
    NO_ID = 12, "a label needs its event's id, or its time and score; if the id has another name, set fields.label_id"
    TOO_LARGE = 13, f"the record is over {limits.EVENT_BYTES} bytes"
    TOO_DEEP = 14, f"the record is nested over {limits.NESTING} levels deep"
    TOO_MANY_FEATURES = 15, f"the record has over {limits.FEATURES} fields"
    NAME_TOO_LONG = 16, f"the model, version or segment is over {limits.NAME_LENGTH} characters long"
    TOO_MANY_MODELS = (
        17,
        f"over {limits.MODELS} models, or {limits.COUNTED_MODELS} with count windows; see fields.model",
    )
    TOO_MANY_VERSIONS = 18, f"the model has over {limits.VERSIONS} versions at once; see fields.version"
    TOO_MANY_SEGMENTS = 19, f"the model has over {limits.SEGMENTS} segments at once; see fields.segment"
    TOO_FAR_AHEAD = 20, "too much is waiting for event time to reach it; see window.size and window.lateness"
    PROTOBUF = 21, "the record is Protobuf with no known schema; send it in Confluent framing, and set registry.url"
    BAD_ROW = 22, "the row is cut off, is wrongly quoted, or has more cells than the header"
    PAST = 23, "the time is more than a year before the other events of the file"
    UNKNOWN_SCHEMA = (
        24,
        "the record is in Confluent framing, and no known schema fits it; set registry.url to the registry that has it",
    )
    MODEL_FAILED = 25, "judging its model failed, which is a fault in streamdrift; see the log"
    BAD_CLASSES = 26, "the probabilities of fields.classes are not numbers from 0 to 1 that add up to 1"
    BAD_TARGET = (
        27,
        "the label is missing, or is not a number, or under multiclass one of fields.classes; see fields.label",
    )

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def rejected(self) -> bool:
        """Whether the record is counted as rejected. Tombstones and late events have counts of their own."""
        return self not in (Reason.NONE, Reason.TOMBSTONE, Reason.LATE)
