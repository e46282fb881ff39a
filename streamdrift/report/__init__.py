"""report.html: what a replay found, in one file that works offline."""
