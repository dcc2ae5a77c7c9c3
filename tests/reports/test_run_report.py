"""A run's report, in headless Chromium."""

import base64
import json
import shutil

import numpy as np
import polars as pl
import pytest
from scipy.ndimage import binary_opening

import simbridge
from simbridge.core.signals import SIGNAL_NAMES, SIGNAL_SPECS
from simbridge.reports.run_report import write_run_report

GUTTER_PX = 84
LANE_KEEPING_SIGNALS = {
    "lane": 0,
    "lane_count": 2,
    "lane_width_m": 3.5,
    "speed_mps": 30,
    "lateral_offset_m": 0,
}
READ_PIXELS_SCRIPT = """canvas => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const bytes = copy.getImageData(0, 0, canvas.width, canvas.height).data;
  return [canvas.width, btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))];
}"""
LINE_BLUE, EGO_BLUE, OTHERS_GREY = (0x17, 0x67, 0xC0), (0x4A, 0x9D, 0xF5), (0xB9, 0xC1, 0xCC)


def find_pixels(canvas, colour):
    width, pixels = canvas.evaluate(READ_PIXELS_SCRIPT)
    rgba = np.frombuffer(base64.b64decode(pixels), np.uint8).reshape(-1, width, 4).astype(int)
    return (abs(rgba[..., :3] - colour) < 6).all(axis=2) & (rgba[..., 3] > 60)


def measure_gap_and_offset_m(page):
    """Measure the ego's distance to the only other vehicle on the canvas, scaled by its length of 4.5 m."""
    (ego_y, ego_x), (other_y, other_x) = (
        np.nonzero(binary_opening(find_pixels(page.locator("#road"), colour), np.ones((3, 3))))
        for colour in (EGO_BLUE, OTHERS_GREY)
    )
    px_per_m = (np.ptp(other_x) + 2) / 4.5
    return (other_x.min() - ego_x.max() - 2) / px_per_m, (other_y.mean() - ego_y.mean()) / px_per_m


def get_panel_titles(page):
    return page.locator(".panel h3").evaluate_all(
        "headings => headings.map(heading => heading.firstChild.textContent.trim())"
    )


def get_canvas(page, name):
    return page.locator(f".panel:has([data-name={name}]) canvas")


def get_timeline_point(page, name, fraction):
    get_canvas(page, name).scroll_into_view_if_needed()
    box = get_canvas(page, name).bounding_box()
    return box["x"] + GUTTER_PX + fraction * (box["width"] - GUTTER_PX), box["y"] + box["height"] / 2


def drag_timeline(page, name, start, end):
    page.mouse.move(*get_timeline_point(page, name, start))
    page.mouse.down()
    page.mouse.move(*get_timeline_point(page, name, end), steps=2)
    page.mouse.up()


def get_readout(page, name):
    return page.inner_text(f"[data-name={name}] output")


def test_simulated_run_has_overview_first_and_every_timeline(open_report, simulated_run):
    page = open_report(simulated_run.folder / "report.html")
    assert page.locator(".card").first.get_attribute("id") == "overview"
    assert f"{simulated_run.summary['alerts']} alert" in page.inner_text("#overview h2")
    assert f"{simulated_run.summary['sdlp_m']:.2f} m" in page.inner_text(".key-metrics")
    assert "Virtual driver" in page.inner_text("header")
    expected = {"Sleepiness", "Drowsiness", "Propensity", "Alerts", "Lane position", "Eye openness", "Gaps"}
    assert expected | {"Vehicle group"} <= set(get_panel_titles(page))

    page.mouse.move(*get_timeline_point(page, "speed_mps", 0.7525))
    assert page.inner_text("#now") in ("1:30.2", "1:30.3", "1:30.4")
    signals, estimates = (
        simulated_run.signals.row(2709, named=True),
        simulated_run.estimates.row(89, named=True),
    )
    assert float(get_readout(page, "speed_mps")) == pytest.approx(3.6 * signals["speed_mps"], abs=1)
    assert float(get_readout(page, "p_drowsy")) == pytest.approx(estimates["p_drowsy"], abs=0.006)
    assert get_readout(page, "vehicle_group") == estimates["vehicle_group"]


def test_zoom_applies_to_all_timelines(open_report, write_run):
    signals = {"speed_mps": lambda t: t / 3.6, "steering_wheel_deg": lambda t: -t}
    page = open_report(write_run_report(write_run(100, signals)))
    drag_timeline(page, "speed_mps", 0.2, 0.4)
    assert page.inner_text("#view") == "0:20 to 0:40"
    page.mouse.move(*get_timeline_point(page, "steering_wheel_deg", 0.5))
    readouts = [float(get_readout(page, name)) for name in signals]
    assert readouts == pytest.approx([30, -30], abs=0.2)

    page.keyboard.press("ArrowRight")
    assert page.inner_text("#view") == "0:25 to 0:45"
    page.keyboard.down("Shift")
    drag_timeline(page, "speed_mps", 0.25, 0.75)
    page.keyboard.up("Shift")
    assert page.inner_text("#view") == "0:15 to 0:35"
    page.click("text=Whole drive")
    assert page.inner_text("#view") == "0:00 to 1:40"


def test_playback_positions_match_signals(open_report, write_run):
    signals = LANE_KEEPING_SIGNALS | {
        "lateral_offset_m": lambda t: np.where(t > 30, 0.8, 0.0),
        "gap_front_m": lambda t: np.where(t > 30, 2 * (50 - t).clip(0), np.inf),
    }
    events = [(10.0, "microsleep"), (40.0, "forward_collision"), (41.0, "microsleep")]
    page = open_report(write_run_report(write_run(60, signals, events, vehicle={"length_m": 5.0})))
    assert page.locator("#incidents span").all_inner_texts() == [
        "Microsleep alert",
        "Collision warning, microsleep alert",
    ]
    gap_m, offset_m = measure_gap_and_offset_m(page)  # It opens at the most severe incident.
    assert (gap_m, offset_m) == (pytest.approx(20, abs=1), pytest.approx(0.8, abs=0.15))

    page.locator("#incidents button").first.click()
    page.wait_for_function("() => document.getElementById('scrub').value > 2.2")
    page.click("#play")
    assert float(page.input_value("#scrub")) < 16 and page.inner_text("#view") != "0:00 to 1:00"
    page.click("text=Whole drive")
    page.mouse.click(*get_timeline_point(page, "speed_mps", 0.75))
    assert float(page.input_value("#scrub")) == pytest.approx(45, abs=0.1)


def test_struck_vehicle_is_drawn_at_collision_time(open_report, write_run):
    signals = LANE_KEEPING_SIGNALS | {"gap_front_m": lambda t: np.where(t < 20.08, 20 * (20.067 - t), np.inf)}
    page = open_report(write_run_report(write_run(30, signals, [(602 / 30, "collision")])))
    assert measure_gap_and_offset_m(page) == pytest.approx((0, 0), abs=0.4)


@pytest.mark.long
def test_four_hours_of_noise_stay_under_5_mb(write_run):
    rng = np.random.default_rng(0)
    signals = {
        name: lambda t, spec=SIGNAL_SPECS[name]: rng.uniform(spec.low, min(spec.high, 250), len(t))
        for name in SIGNAL_NAMES
    }
    events = [(float(time_s), "lane_departure", 1, None, "left", True) for time_s in range(0, 14_400, 4)]
    events += [(tick / 30, "overrun") for tick in range(432_000)]
    assert write_run_report(write_run(14_400, signals, events)).stat().st_size < 5e6


def test_single_tick_spike_in_four_hours_is_drawn(open_report, write_run):
    tick = 300_007
    spike = {"steering_wheel_deg": lambda t: np.where(np.arange(len(t)) == tick, 77.7, np.sin(t))}
    page = open_report(write_run_report(write_run(14_400, spike)))

    def find_spike_fraction():
        top = find_pixels(get_canvas(page, "steering_wheel_deg"), LINE_BLUE)[:12, GUTTER_PX:]
        return np.nonzero(top)[1].mean() / top.shape[1]

    assert find_spike_fraction() == pytest.approx(tick / 432_000, abs=0.002)
    for _ in range(3):
        fraction = find_spike_fraction()
        drag_timeline(page, "steering_wheel_deg", fraction - 0.02, fraction + 0.02)
    page.mouse.move(*get_timeline_point(page, "steering_wheel_deg", find_spike_fraction()))
    assert get_readout(page, "steering_wheel_deg") == "77.7"
    assert page.inner_text("#now") in ("2:46:40.0", "2:46:40.1", "2:46:40.2", "2:46:40.3")


@pytest.mark.long
def test_long_drive_has_playback_around_incidents(open_report, write_run):
    signals = LANE_KEEPING_SIGNALS | {"gap_front_m": lambda t: np.where(abs(t - 16_000) < 5, 12.0, np.inf)}
    page = open_report(
        write_run_report(write_run(5 * 3600, signals, [(100.0, "microsleep"), (16_000.0, "sleep")]))
    )
    assert measure_gap_and_offset_m(page) == pytest.approx((12, 0), abs=0.6)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ((), []),
        (("eye_openness",), ["Eye openness", "Eyes shut"]),
        (("lateral_offset_m",), ["Lane position"]),
        (("gap_left_rear_m", "lane", "kss"), ["Sleepiness", "Gaps"]),
    ],
)
def test_only_measured_signals_get_a_timeline(open_report, write_run, names, expected):
    assert get_panel_titles(open_report(write_run_report(write_run(10, dict.fromkeys(names, 1))))) == expected


@pytest.mark.parametrize("ticks", [0, 1, 2, 700])
def test_report_is_written_for_single_signal_and_short_drive(write_run, ticks):
    for name in ("lateral_offset_m", "steering_wheel_deg", "gap_front_m", "lane_width_m", "eye_openness"):
        directory = write_run(ticks / 30, {name: np.inf if "gap" in name else 2}, [(0.0, "drowsiness")], name)
        assert "1 alert" in write_run_report(directory).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("events", "info", "expected"),
    [
        ([], {}, "No collision or lane departure; no alert\nThe driver reached KSS 8 at 7:30. There was no"),
        ([(300.0, "drowsiness")], {}, "warning came at 5:00, 2.5 min earlier, at KSS 7."),
        ([(480.0, "drowsiness")], {"warnings": "muted"}, "1 muted alert"),
        ([(9.0, "collision"), (8.0, "lane_exit"), (5.0, "lane_exit")], {}, "1 collision, 2 lane departures"),
        ([], {"finished": False, "error": "the disk is full"}, "cut short (the disk is full)"),
        ([], {}, "Not measured: eyes (25\N{NO-BREAK SPACE}% of the time), lane position, steering."),
    ],
)
def test_overview_text(open_report, write_run, events, info, expected):
    signals = {"kss": lambda t: 6 + t / 300, "eye_openness": lambda t: np.where(t < 150, np.nan, 1)}
    page = open_report(write_run_report(write_run(600, signals, events, **info)))
    assert expected in page.inner_text("#overview").replace("\n\n", "\n")


def test_user_text_is_escaped(open_report, write_run, markup):
    study = {"participant": markup, "drive": markup}
    events = [(1.0, markup), (2.0, "marker", 1, None, markup), (3.0, "sham_alert", 1, None, markup, True)]
    info = {"scenario": {"name": markup, markup: markup}, "study": study, "notes": [markup]}
    directory = write_run(
        10, LANE_KEEPING_SIGNALS, events, summary={"duration_s": 10, markup: markup}, **info
    )
    pl.DataFrame({"time_s": [1.0], f"p_drowsy_{markup}": [0.5]}).write_parquet(
        directory / "estimates.parquet"
    )
    page = open_report(write_run_report(directory))
    assert (page.title(), page.inner_text("h1")) == (f"{markup} · simbridge", markup)
    assert page.locator(".legend-item").first.inner_text().startswith(markup)
    assert page.locator("img").count() == 0


def test_log_overview_omits_collision_status(open_report, tmp_path):
    (tmp_path / "eyes.csv").write_text(
        "time_s,eye_openness\n" + "".join(f"{n / 10},{1 * (n < 80)}\n" for n in range(99))
    )
    page = open_report(simbridge.replay(tmp_path / "eyes.csv", out=tmp_path / "out").folder / "report.html")
    assert (page.inner_text("h1"), page.inner_text("#overview h2")) == ("eyes.csv", "1 alert")


@pytest.mark.parametrize(
    ("info", "title"),
    [({"driver": "log"}, "run"), ({"driver": "attached", "name": "hero in Town04"}, "hero in Town04")],
)
def test_served_or_attached_run_without_scenario(open_report, write_run, info, title):
    directory = write_run(10, LANE_KEEPING_SIGNALS, **info)
    stored = json.loads((directory / "run.json").read_text())
    (directory / "run.json").write_text(
        json.dumps({key: value for key, value in stored.items() if key not in ("scenario", "seed")})
    )
    page = open_report(write_run_report(directory))
    assert (page.inner_text("h1"), page.inner_text("#overview h2")) == (title, "No alert")


def test_report_command_accepts_killed_run_and_rejects_other_directories(cli, simulated_run, tmp_path):
    directory = shutil.copytree(
        simulated_run.folder, tmp_path / "killed", ignore=shutil.ignore_patterns("*.html")
    )
    info = {key: value for key, value in simulated_run.info.items() if key not in ("summary", "notes")}
    (directory / "run.json").write_text(json.dumps(info | {"finished": False}))
    assert cli("report", directory)[:2] == (0, f"{directory / 'report.html'}\n")
    assert "cut short" in (directory / "report.html").read_text(encoding="utf-8")

    assert cli("report", tmp_path) == (
        2,
        "",
        f"error: {tmp_path}: contains no run.json; name one of its runs, such as {directory}\n",
    )
    (directory / "run.json").write_text('{"format": 1}')
    status, _, error = cli("report", directory)
    assert status == 2 and "run.json" in error
