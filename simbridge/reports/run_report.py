"""The report of one run: an overview, linked timelines, and a playback of each incident."""

from pathlib import Path

import polars.selectors as cs

from simbridge.analysis.run_data import RunData
from simbridge.reports.event_styles import EVENT_STYLES
from simbridge.reports.html import write_html_report
from simbridge.reports.playback import MAX_INCIDENTS, encode_playback, find_incidents, select_most_severe
from simbridge.reports.run_overview import build_badges, build_metadata_tables, build_run_overview
from simbridge.reports.series_encoding import SeriesEncoder
from simbridge.reports.timeline_signals import read_timeline_signals
from simbridge.reports.timelines import build_event_panels, build_signal_panels, build_state_panels

_PLOTTED_ESTIMATES = cs.matches("^(time_s|p_drowsy.*|propensity|vehicle_group)$")


def write_run_report(directory: Path) -> Path:
    """Write report.html for the run in `directory`, and return its path."""
    data, encoder = RunData(directory), SeriesEncoder()
    signals = read_timeline_signals(data.signals, data.context.lane_width_m)
    intervals = data.compute_interval_metrics()
    estimates = data.run.scan("estimates").select(_PLOTTED_ESTIMATES).collect()
    incidents = find_incidents(data.events)
    listed_incidents = select_most_severe(incidents, MAX_INCIDENTS)
    panels = [
        *build_state_panels(signals, estimates, data.events, data.run.info["monitor"]["alerts"]["warn_at"]),
        *build_event_panels(data.events),
        *build_signal_panels(signals, estimates, data.context.vehicle_width_m),
    ]
    page_data = {
        "duration_s": data.duration_s,
        "panels": [
            encoded for panel in panels if data.tick_count and (encoded := panel.to_page_data(encoder))
        ],
        "playback": encode_playback(data, listed_incidents, encoder),
        "series_base64": encoder.to_base64(),
    }
    script_names = ["series_decoding.js", "drawing.js", "timelines.js"] if page_data["panels"] else []
    if page_data["playback"]:
        script_names.append("playback.js")
    return write_html_report(
        directory,
        "run.html",
        script_names,
        title=data.name,
        badges=build_badges(data),
        overview=build_run_overview(data, intervals),
        page_data=page_data,
        incidents=listed_incidents,
        incident_count=len(incidents),
        event_styles=EVENT_STYLES,
        intervals=intervals,
        reactions=data.compute_reaction_times(),
        metadata_tables=build_metadata_tables(data.run),
    )
