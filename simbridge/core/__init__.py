"""Signals, events, errors, configuration parsing, files and formatting."""
