"""Headless regression suites: cases, jobs, workers, checks and baselines."""
