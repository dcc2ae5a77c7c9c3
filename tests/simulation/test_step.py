"""The conditions that end a run."""

import pytest

import simbridge
from tests.simulation.helpers import get_first_event_s


@pytest.mark.parametrize(
    ("name", "overrides", "ending", "kind"),
    [
        ("fcw-stopped-lead", {"on_collision": "end"}, "collision", "collision"),
        ("unresponsive", {"on_leaving_road": "end", "duration_s": 200}, "left_road", "off_road"),
    ],
)
def test_accident_ends_run_only_if_configured(name, overrides, ending, kind):
    stopped, continued = (
        simbridge.run(name, warnings="muted", overrides=variant) for variant in (overrides, {})
    )
    assert (stopped.summary["ended_by"], continued.summary["ended_by"]) == (ending, "duration")
    assert stopped.signals["time_s"][-1] == get_first_event_s(stopped, kind)


def test_run_ends_at_end_of_open_road():
    run = simbridge.run("cut-in", duration=600)
    assert run.summary["ended_by"] == "road_end"
    assert run.summary["distance_km"] == pytest.approx(2.98, abs=0.01)
