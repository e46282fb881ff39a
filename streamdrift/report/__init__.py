"""The history of what the monitor said, and how it is shown, in report.html and on the live page."""
