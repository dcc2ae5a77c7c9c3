import json

import numpy as np
import polars as pl
import pytest

from simbridge.core.errors import InputError
from simbridge.reports.suite_report import write_suite_report


def write_suite(directory, case="night", **changes):
    """Two cases of 101 runs. In the first, SDLP runs evenly from 0.2 to 0.4 m, and seed 7 collides."""
    seeds = np.arange(101)
    first = {"case": case, "sdlp_m": 0.2 + seeds / 500, "collisions": 1 * (seeds == 7), "min_ttc_s": np.inf}
    second = {
        "case": "day",
        "sdlp_m": 0.1 + seeds / 1000,
        "collisions": 0 * seeds,
        "min_ttc_s": seeds + 1.0,
    }
    shared = {"seed": seeds, "status": "passed", "duration_s": 1800.0, "wall_s": seeds / 9}
    pl.concat(pl.DataFrame(columns | shared) for columns in (first, second)).write_parquet(
        directory / "summary.parquet"
    )
    (directory / "traces" / "a #1").mkdir(parents=True)
    (directory / "traces" / "a #1" / "report.html").write_text("")
    failure = {
        "seed": 7,
        "detail": case,
        "command": f"simbridge run '{case}' --seed 7",
        "trace": "traces/a #1",
    }
    check = {"case": case, "kind": "run", "detail": "1 of 101 runs missed", "min": None, "failed_runs": 0}
    comparison = {"kind": "study", "title": "live against muted", "case": case, "reference": case}
    comparison |= {"metric": "sdlp_m", "paired": True, "runs": 101, "reference_mean": 0.4, "mean": 0.3}
    comparison |= {"difference": -0.1, "low": -0.15, "high": -0.05, "confidence": 0.95, "verdict": "better"}
    suite = {
        "format": 1,
        "name": case,
        "description": case,
        "backend": "embedded",
        "passed": False,
        "baseline": case,
        "machine": {"platform": case},
        "cases": [
            {"name": name, "scenario": case, "settings": {"a": case}, "runs": 101} for name in (case, "day")
        ],
        "checks": [
            check | {"text": "steady", "passed": True, "metric": "sdlp_m", "max": 0.5, "failures": []},
            check
            | {"text": "no crash", "passed": False, "metric": "collisions", "max": 0, "failures": [failure]},
        ],
        "comparisons": [comparison, comparison | {"low": None, "high": None, "verdict": "unclear"}],
        "changed_runs": 1,
        "changes": [{"case": case, "seed": 1003, "detail": case}],
    }
    (directory / "suite.json").write_text(json.dumps(suite | changes))
    return directory


def test_failures_come_first_with_command_and_link(open_report, tmp_path):
    page = open_report(write_suite_report(write_suite(tmp_path)))
    assert page.inner_text("#overview h2") == "Failed: 1 of 2 checks missed"
    assert page.locator(".card").nth(1).get_attribute("id") == "failures"
    page.click("#failures .copy")
    assert page.evaluate("getSelection().toString()") == "simbridge run 'night' --seed 7"
    assert page.evaluate("document.links[0].href") == (tmp_path / "traces" / "a #1" / "report.html").as_uri()


def test_marks_align_with_axis(open_report, tmp_path):
    page = open_report(write_suite_report(write_suite(tmp_path)))

    def get_centre_x(locator):
        box = locator.first.bounding_box()
        return pytest.approx(box["x"] + box["width"] / 2, abs=2)

    def to_axis_x(chart, value):
        ticks = chart.locator("text").all()
        return np.interp(
            value,
            [float(tick.text_content()) for tick in ticks],
            [get_centre_x(tick).expected for tick in ticks],
        )

    assert page.locator("#distributions h3").all_inner_texts() == ["Collisions", "SDLP (m)", "Min TTC (s)"]
    histogram, forest = page.locator("#distributions .chart").nth(1), page.locator(".comparison .chart")
    assert (
        to_axis_x(histogram, 0.3)
        == get_centre_x(histogram.locator("circle"))
        == get_centre_x(histogram.locator("path"))
    )
    assert to_axis_x(histogram, 0.5) == get_centre_x(histogram.locator(".limit"))
    collisions = page.locator("#distributions .chart").first
    assert to_axis_x(collisions, 1) == get_centre_x(collisions.locator(".failed-bins"))
    assert to_axis_x(forest, -0.1) == get_centre_x(forest.locator("circle"))
    assert to_axis_x(forest, 0) == get_centre_x(forest.locator(".zero"))
    assert "night (0 of 101)" in page.locator("#distributions .chart").last.inner_text()
    assert "The same in every run: Duration (s) 1,800" in page.inner_text("#distributions")


def test_user_text_is_escaped(open_report, tmp_path, markup):
    page = open_report(write_suite_report(write_suite(tmp_path, case=markup)))
    assert (page.title(), page.inner_text("h1")) == (f"{markup} · simbridge", markup)
    assert page.locator("img").count() == 0


def test_passed_suite_without_comparisons(open_report, tmp_path):
    empty_entries = {"checks": [], "comparisons": [], "changes": [], "baseline": None}
    page = open_report(write_suite_report(write_suite(tmp_path, passed=True, **empty_entries)))
    assert page.inner_text("#overview h2").startswith("Passed")
    assert page.locator("#failures, #changes, .comparison").count() == 0


def test_newer_format_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="needs a newer simbridge"):
        write_suite_report(write_suite(tmp_path, format=2))


def test_report_and_export_commands_accept_suite_output(cli, open_report, tmp_path):
    suite, output_directory = tmp_path / "strict.toml", tmp_path / "out"
    suite.write_text(
        '[[case]]\nscenario = "two-lane-groups"\nseeds = 3\nduration_s = 20\n'
        "expect = { distance_km = { max = 0.01 } }"
    )
    assert cli("test", suite, "--workers", 1, "--out", output_directory, "--no-report")[0] == 1
    assert cli("report", output_directory)[0] == cli("export", output_directory)[0] == 0
    page = open_report(output_directory / "report.html")
    assert page.locator("#failures code").count() == 3
    assert page.locator("#distributions h3").first.inner_text() == "Distance (km)"
    assert pl.read_csv(output_directory / "export" / "summary.csv")["seed"].to_list() == [0, 1, 2]
