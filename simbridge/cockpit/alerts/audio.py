"""Synthesized audio: alert tones, sound effects, and engine and road noise."""

import logging
import math

import numpy as np
import pygame
from numpy.typing import NDArray

from simbridge.cockpit.alerts.alert_styles import ALERT_STYLES, AlertStyle, ToneSequence

SAMPLE_RATE_HZ = 44_100
PROMPT_SOUND = ToneSequence((523, 659, 784), 0.16, 0.3, decays=True)
BLINKER_SOUND = ToneSequence((1400,), 0.012, 0.12, decays=True)
COLLISION_SOUND = ToneSequence((70, 52), 0.2, 1.0, decays=True)
_BUFFER_SAMPLE_COUNT = 512
_RAMP_S = 0.005  # Attack and release, which prevent clicks.
# Harmonic number and weight. Overtones make a low note audible on laptop speakers.
_HARMONICS = ((1, 0.68), (2, 0.12), (3, 0.2))
_ENGINE_CHUNK_S = 0.12
_WAVETABLE_SIZE = 2048
_IDLE_RPM, _SHIFT_RPM = 800.0, 3000
_SHIFT_SPEEDS_MPS = (6.0, 11.0, 17.0, 24.0, 46.0)  # The speed at _SHIFT_RPM in each gear.

type Waveform = NDArray[np.float64]


def generate_waveform(sequence: ToneSequence) -> Waveform:
    """Return `sequence` as mono samples from -1 to 1 at `SAMPLE_RATE_HZ`."""
    duration_s = sequence.note_duration_s
    time_s = np.arange(round(duration_s * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
    envelope = np.clip(np.minimum(time_s, duration_s - time_s) / _RAMP_S, 0, 1)
    if sequence.decays:
        envelope *= np.exp(-3.5 * time_s / duration_s)
    notes = [
        sum(weight * np.sin(math.tau * harmonic * frequency_hz * time_s) for harmonic, weight in _HARMONICS)
        for frequency_hz in sequence.frequencies_hz
    ]
    return 0.8 * sequence.amplitude * np.concatenate([note * envelope for note in notes])


def _generate_noise(cutoff_hz: float) -> Waveform:
    """Return 4 s of low-pass noise that loops seamlessly."""
    frequency_hz = np.fft.rfftfreq(4 * SAMPLE_RATE_HZ, 1 / SAMPLE_RATE_HZ)
    phases = np.random.default_rng(1).uniform(0, math.tau, len(frequency_hz))
    spectrum = np.exp(1j * phases) * (frequency_hz > 30) / (1 + (frequency_hz / cutoff_hz) ** 1.3)
    waveform = np.fft.irfft(spectrum)
    return 0.2 * waveform / np.abs(waveform).max()


def _create_sound(waveform: Waveform, pan: float = 0.0) -> pygame.mixer.Sound:
    stereo = np.outer(waveform, np.minimum([1 + pan, 1 - pan], 1))
    return pygame.mixer.Sound(buffer=(32767 * stereo).astype(np.int16).tobytes())


class AudioPlayer:
    """Plays the cockpit's sounds. Without a sound device it logs a warning, and every method is a no-op."""

    def __init__(self) -> None:
        try:
            pygame.mixer.init(SAMPLE_RATE_HZ, -16, 2, _BUFFER_SAMPLE_COUNT, allowedchanges=0)
        except pygame.error as error:
            logging.getLogger("simbridge").warning(f"Alerts will be silent: no sound device ({error}).")
            self.is_available = False
            return
        self.is_available = True
        self._alert_channel, self._effect_channel = pygame.mixer.Channel(0), pygame.mixer.Channel(1)
        self._engine_channel, self._road_channel, self._gravel_channel = map(pygame.mixer.Channel, (2, 3, 4))
        self._alert_sounds = {
            style: _create_sound(generate_waveform(style.sound), style.pan) for style in ALERT_STYLES.values()
        }
        self._effect_sounds = {
            effect: _create_sound(generate_waveform(effect))
            for effect in (PROMPT_SOUND, BLINKER_SOUND, COLLISION_SOUND)
        }
        for channel, cutoff_hz in ((self._road_channel, 220.0), (self._gravel_channel, 1500.0)):
            channel.play(_create_sound(_generate_noise(cutoff_hz)), loops=-1)
            channel.set_volume(0.0)
        angle = np.linspace(0, math.tau, _WAVETABLE_SIZE, endpoint=False)  # One revolution.
        self._engine_wavetable = sum(
            np.sin(n * angle + n * n) / (n if n % 2 == 0 else 4 * n) for n in range(1, 17)
        )
        self._engine_phase, self._engine_rpm, self._engine_gain = 0.0, _IDLE_RPM, 0.0

    def play_alert(self, style: AlertStyle) -> None:
        """Play the sound of `style`, interrupting the previous alert."""
        if self.is_available:
            self._alert_channel.play(self._alert_sounds[style])

    def play_effect(self, effect: ToneSequence) -> None:
        """Play `effect`, which is one of this module's `*_SOUND` constants."""
        if self.is_available:
            self._effect_channel.play(self._effect_sounds[effect])

    def update_vehicle_noise(self, speed_mps: float, throttle: float, is_off_road: bool) -> None:
        """Set the road and engine noise from `speed_mps`, `throttle` and `is_off_road`. Call every frame."""
        if not self.is_available:
            return
        road_volume = min(abs(speed_mps) / 45, 1.0)
        self._road_channel.set_volume(road_volume)
        self._gravel_channel.set_volume(math.sqrt(road_volume) if is_off_road else 0.0)
        if self._engine_channel.get_queue() is None:
            self._queue_engine_chunk(speed_mps, throttle)

    def stop_sounds(self) -> None:
        """Stop the alert and mute the road noise. The engine stops when its queue is empty."""
        if self.is_available:
            self._alert_channel.stop()
            self._road_channel.set_volume(0.0)
            self._gravel_channel.set_volume(0.0)

    def _queue_engine_chunk(self, speed_mps: float, throttle: float) -> None:
        """Synthesize one chunk ahead, ramping pitch and gain from the previous chunk's."""
        shift_mps = next((each for each in _SHIFT_SPEEDS_MPS if speed_mps < each), _SHIFT_SPEEDS_MPS[-1])
        rpm, gain = max(_SHIFT_RPM * speed_mps / shift_mps, _IDLE_RPM), 0.03 + 0.04 * throttle
        sample_count = round(_ENGINE_CHUNK_S * SAMPLE_RATE_HZ)
        rpm_ramp = np.linspace(self._engine_rpm, rpm, sample_count)
        revolutions = self._engine_phase + np.cumsum(rpm_ramp) / 60 / SAMPLE_RATE_HZ
        indices = (revolutions * _WAVETABLE_SIZE).astype(int) & (_WAVETABLE_SIZE - 1)
        gain_ramp = np.linspace(self._engine_gain, gain, sample_count)
        self._engine_channel.queue(_create_sound(np.take(self._engine_wavetable, indices) * gain_ramp))
        self._engine_phase, self._engine_rpm, self._engine_gain = revolutions[-1] % 1, rpm, gain
