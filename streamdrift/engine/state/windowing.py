"""The settings by which a model's events are counted and cut up. State that was made under others cannot be used."""

from streamdrift.config import Settings
from streamdrift.errors import UserError

Windowing = dict[str, str | None]
# These values are not stored, since format 1 knew no others.
_USUAL: Windowing = {"task": "binary", "fields.classes": "[]", "values.score_range": "[0, 1]"}


def windowing(settings: Settings, model: str) -> Windowing:
    own = settings.model(model)
    period = own.retraining.period
    found = {
        "window.size": str(own.window.size),
        "retraining.period": None if period is None else str(period),
        "task": own.task,
        "fields.classes": f"[{', '.join(own.fields.classes)}]",
        "values.score_range": str(own.scale),
    }
    return {name: value for name, value in found.items() if (name, value) not in _USUAL.items()}


def check_windowing(stored: Windowing, settings: Settings, model: str) -> Windowing:
    """Returns the windowing to store from now on. Retraining may be turned off and on again, with its state kept."""
    current, stored = windowing(settings, model), _USUAL | stored
    for name, value in (_USUAL | current).items():
        if value and stored[name] and value != stored[name]:
            key = f"models.{model}.{name}" if model in settings.models else name
            raise UserError(
                f"{key} is {value}, but the state of model {model!r} was built with {stored[name]}. "
                f"Set it back to {stored[name]}, or start afresh with a new kafka.group, which reads "
                f"{settings.topics.scored} again from its earliest offset. Nothing has been changed."
            )
    return {name: value or stored[name] for name, value in current.items()}
