"""The base of every struct that is written to Kafka as state."""

from msgspec import Struct


class Stored(Struct, frozen=True, forbid_unknown_fields=True, weakref=True):
    """Refuses a field that it does not know, so that a renamed one cannot load silently as its default.

    Its fields are part of the stored format. See `streamdrift.engine.state.migration` before changing one.
    """
