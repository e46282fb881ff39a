"""The second stage: summaries in; windows, drift events and plans out."""
