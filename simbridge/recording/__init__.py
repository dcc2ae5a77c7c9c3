"""Run directories: recording, loading and replay."""
