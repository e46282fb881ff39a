"""Remembers how each model's events were cut up, so that a copy with other settings stops before it writes."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

from streamdrift.config import Settings
from streamdrift.engine.state.windowing import Windowing, check_windowing, windowing
from streamdrift.kafka.client.topics import Layout
from streamdrift.kafka.runtime.client import Record


class WindowingGuard:
    """The windowing of every model that has been summarised."""

    def __init__(self, table: Mapping[bytes, bytes], settings: Settings) -> None:
        """`table` is the shapes topic. Raises `UserError` if these settings do not fit it."""
        self._settings, self._topic = settings, Layout.of(settings).shapes
        self._stored = {key.decode(): msgspec.json.decode(value, type=Windowing) for key, value in table.items()}
        for model, stored in self._stored.items():
            check_windowing(stored, settings, model)

    def records(self, models: Iterable[str]) -> Iterator[Record]:
        """What must be committed along with summaries of these models."""
        for model in models:
            stored = self._stored.get(model)
            current = check_windowing(stored, self._settings, model) if stored else windowing(self._settings, model)
            if current != stored:
                self._stored[model] = current
                yield Record(self._topic, msgspec.json.encode(current), model.encode(), 0)
