"""The two stages, with no I/O: a `Summariser` turns records into messages, and a `Judge` turns those into verdicts."""
