"""Decides what the detectors' measurements mean: baselines, thresholds, labels and incidents."""
