"""Files with the rows of several vehicles."""

import re

import pytest

from simbridge.core.errors import InputError
from tests.log_import.log_fixtures import format_log

SPEEDS_MPS = {"7": 20, "9": 30}
LAYOUTS = {
    "overlapping": [(vehicle, step) for vehicle in SPEEDS_MPS for step in range(100)],
    "interleaved": [(vehicle, step) for step in range(100) for vehicle in SPEEDS_MPS],
    "consecutive": [("7" if step < 100 else "9", step) for step in range(200)],
}


def format_traffic(layout):
    rows = (f"{vehicle},{step / 10},{SPEEDS_MPS[vehicle]}\n" for vehicle, step in LAYOUTS[layout])
    return "CarID,time_s,speed_mps\n" + "".join(rows)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_advised_selection_gives_one_vehicle(import_log, layout):
    with pytest.raises(InputError, match=r"line \d+, column 'CarID': .* several vehicles") as error_info:
        import_log(format_traffic(layout), 'time.steps_back = "continue"')
    log = import_log(format_traffic(layout), re.search(r"select = \{.*?\}", str(error_info.value))[0])
    assert log.samples["speed_mps"].to_list() == [20] * 100
    assert log.samples["time_s"][-1] == pytest.approx(9.9)


def test_selection_without_match_is_rejected(import_log):
    with pytest.raises(InputError, match=r"matches no row.* 7.0, 9.0"):
        import_log(format_traffic("interleaved"), 'select = { column = "CarID", equals = 8 }')


def test_rows_must_meet_every_condition(import_log):
    text = format_log(speed_mps=[1, 2, 3, 4], role=["ego", "npc", "Ego", "ego"], on=[0, 1, 1, 1])
    log = import_log(text, 'select = [{ column = "role", equals = "ego" }, "on"]')
    assert log.samples["speed_mps"].to_list() == [3, 4]


def test_radar_track_and_row_counter_are_not_vehicles(import_log):
    text = format_log(speed_mps=[20] * 40, track_id=[1] * 20 + [2] * 20, id=range(40))
    assert import_log(text).samples.height == 40
