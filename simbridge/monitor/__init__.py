"""The driver monitor: computes indicators, estimates and alerts from sensed signals, never ground truth."""
