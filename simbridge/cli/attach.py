"""Present the alerts of `simbridge run --attach` in the terminal and through the speakers."""

import logging

from simbridge.carla.attach.config import AttachStep
from simbridge.cockpit.alerts.audio import AudioPlayer
from simbridge.cockpit.alerts.presenter import AlertPresenter
from simbridge.core.events import ALERT_KINDS
from simbridge.core.formatting import format_clock_time


class TerminalPresenter:
    """Prints each event, and plays the cockpit's sound for each alert, since CARLA has no audio."""

    def __init__(self) -> None:
        self._presenter = AlertPresenter(AudioPlayer().play_alert)

    def present_step(self, step: AttachStep) -> None:
        for event in step.events:
            detail = f" ({event.detail})" if event.detail else ""
            text = f"{format_clock_time(event.time_s)}  {event.kind.replace('_', ' ')}{detail}"
            logging.getLogger("simbridge").info(text)
            if event.kind in ALERT_KINDS:
                self._presenter.add_monitor_alert(event.kind, event.level, event.time_s, 0.0)
        self._presenter.update_current_alert(step.time_s, step.foreground_alert)
