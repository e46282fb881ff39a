"""Figures that are reported beside the tests: provisional performance, money, monthly cohorts and paired versions."""
