import numpy as np
import pygame
import pytest

from simbridge.cockpit.alerts.alert_styles import ALERT_STYLES
from simbridge.cockpit.alerts.audio import SAMPLE_RATE_HZ, AudioPlayer, generate_waveform


@pytest.mark.parametrize("style", ALERT_STYLES.values())
def test_alert_sound_has_fast_attack_correct_pitch_and_headroom(style):
    waveform = generate_waveform(style.sound)
    first_note = waveform[: round(style.sound.note_duration_s * SAMPLE_RATE_HZ)]
    peak_hz = np.abs(np.fft.rfft(first_note, SAMPLE_RATE_HZ)).argmax()
    assert peak_hz == pytest.approx(style.sound.frequencies_hz[0], abs=3)
    assert np.abs(waveform[: SAMPLE_RATE_HZ // 100]).max() > 0.1
    assert np.abs(waveform).max() < 0.75


def test_missing_sound_device_logs_warning(window, monkeypatch, caplog):
    pygame.mixer.quit()  # An earlier command in this process may have opened a device.
    monkeypatch.setenv("SDL_AUDIODRIVER", "absent")
    AudioPlayer().play_alert(ALERT_STYLES["sleep", 1])
    assert "Alerts will be silent" in caplog.text and not pygame.mixer.get_init()
