"""Synthetic signals, and helpers that run the monitor on them."""

import numpy as np
import polars as pl

from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.streaming import Monitor


def create_times_s(duration_s, rate_hz=30):
    return np.arange(round(duration_s * rate_hz)) / rate_hz


def is_within(time_s, start_s, end_s):
    return (time_s >= start_s - 1e-9) & (time_s < end_s - 1e-9)


def to_lane_offset_m(position_m, lane_width_m=3.75):
    """Convert a lateral position on the road to the offset from the centre of the lane that contains it."""
    return (position_m + lane_width_m / 2) % lane_width_m - lane_width_m / 2


def create_cosine_ramp(time_s, start_s, duration_s):
    return 0.5 - 0.5 * np.cos(np.pi * np.clip((time_s - start_s) / duration_s, 0, 1))


def run_monitor(time_s, model=None, *, options=None, **signals):
    """Return the monitor's three tables for `signals`. No model runs unless `model` is given."""
    monitor = Monitor(model or ModelSet(), record=True, **(options or {}))
    columns = {name: np.broadcast_to(values, time_s.shape).astype(float) for name, values in signals.items()}
    monitor.feed(pl.DataFrame({"time_s": time_s, **columns}))
    return monitor.take()


def advance_monitor(monitor, duration_s, p_drowsy=np.nan, propensity=np.nan, **signals):
    """Advance a monitor without models at fixed estimates. A signal is a constant or a function of time."""
    states = monitor._batch.states
    states["p_drowsy"], states["propensity"] = p_drowsy, propensity
    events = []
    for tick in range(round(30 * duration_s)):
        sample = {name: value(tick / 30) if callable(value) else value for name, value in signals.items()}
        events += monitor.update(monitor.tick / 30, **sample)
    return events


def get_event_times_s(tables, kind):
    return tables.events.filter(kind=kind)["time_s"].to_list()
