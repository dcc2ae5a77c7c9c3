"""Metrics that are computed from recorded signals, for run summaries and for the analyses."""
