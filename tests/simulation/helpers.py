"""Accessors for the tables of a run."""

from simbridge.core.signals import TICKS_PER_S


def get_first_event_s(run, kind):
    return run.events.filter(kind=kind)["time_s"][0]


def get_signals_at(run, time_s):
    return run.signals.row(round(TICKS_PER_S * time_s), named=True)
