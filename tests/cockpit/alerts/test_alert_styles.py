import numpy as np
import pytest

from simbridge.cockpit.alerts.alert_styles import ALERT_STYLES, Urgency
from simbridge.cockpit.alerts.audio import generate_waveform
from simbridge.cockpit.ui.overlays import render_alert_card
from simbridge.core.events import ALERT_KINDS


def test_each_kind_has_unique_icon_and_sound():
    styles = [ALERT_STYLES[kind, 1] for kind in ALERT_KINDS] + [ALERT_STYLES["drowsiness", 2]]
    assert len({style.icon_name for style in styles}) == len(styles)
    assert len({style.sound.frequencies_hz for style in styles}) == len(styles)


@pytest.mark.parametrize(
    "measure",
    [
        lambda style: render_alert_card(style, 1.0).height,
        lambda style: np.abs(generate_waveform(style.sound)).max(),
    ],
    ids=["card_height", "peak_amplitude"],
)
def test_card_size_and_loudness_increase_with_urgency(measure):
    notice, warning, danger = (
        [measure(style) for style in ALERT_STYLES.values() if style.urgency == urgency] for urgency in Urgency
    )
    assert max(notice) < min(warning) and max(warning) < min(danger)
