"""Limits on input, far above real use, that keep memory bounded whatever a topic holds."""

EVENT_BYTES = 512 * 1024
NESTING = 256  # levels of objects and lists in an event
FEATURES = 1000  # fields in an event
ENTRIES = 100  # that are watched of a list which the settings do not name, since it may be a long embedding
NAME_LENGTH = 256  # characters in an id, or in the name of a model, version, segment or feature
MODELS = 1000
COUNTED_MODELS = 200  # models with count windows: each one's count is kept in an offset's 4 kB of metadata
VERSIONS = 100  # of one model, at one time
SEGMENTS = 1000  # of one model, at one time
OPEN_EVENTS = 2_000_000  # sampled events in the windows that are open, each window counting for at least 20
WAITING_LABELS = 4_000_000  # read, but ahead of event time
CLASSES = 50  # of a multiclass model
MAGNITUDE = 1e30  # of a regression's prediction or label; a larger one is a placeholder
