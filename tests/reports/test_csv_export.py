import csv
from xml.etree import ElementTree

from polars.testing import assert_frame_equal

import simbridge


def test_run_export_has_tables_and_road_and_replays_exactly(cli, simulated_run, tmp_path):
    assert cli("export", simulated_run.folder, "--out", tmp_path)[0] == 0
    with (tmp_path / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["kind"] for row in csv.DictReader(file)] == simulated_run.events["kind"].to_list()
    assert (tmp_path / "road.xodr").read_bytes() == (simulated_run.folder / "road.xodr").read_bytes()

    replayed = simbridge.replay(tmp_path / "signals.csv")
    assert_frame_equal(replayed.estimates, simulated_run.estimates, check_exact=True)

    status, _, error = cli("export", simulated_run.folder, "--out", tmp_path)
    assert status == 2 and "exists already" in error


def test_scenario_export_applies_overrides_to_road(cli, tmp_path):
    road = tmp_path / "wide.xodr"
    assert cli("export", "monotone-highway", "--set", "road.lane_width_m=4.1", "--out", road)[0] == 0
    widths = ElementTree.parse(road).findall(".//lane[@type='driving']/width")
    assert {float(width.get("a")) for width in widths} == {4.1}
    assert cli("export", "monotone-highway", "--out", road)[0] == 2


def test_options_invalid_for_source_exit_with_status_2(cli, simulated_run, tmp_path):
    for arguments, message in [
        ([simulated_run.folder, "--set", "road.lanes=3"], "would have no effect"),
        ([simulated_run.folder, "--out", tmp_path / "run.csv"], "must be a directory"),
        (["monotone-higway"], "did you mean 'monotone-highway'"),
        ([tmp_path / "absent"], "not found"),
    ]:
        status, _, error = cli("export", *arguments)
        assert status == 2 and message in error
