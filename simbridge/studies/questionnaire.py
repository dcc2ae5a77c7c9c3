"""The sleep questionnaire at the start of a session. Its answers are context for the models."""

import re
from collections.abc import Sequence

import pygame

from simbridge.cockpit.ui.dialogs import Dialog, draw_dialog
from simbridge.cockpit.window import Window, get_pressed_key

MAX_HOURS_BY_QUESTION = {"slept_h": 24, "awake_h": 72}  # All other questions are yes or no.
QUESTIONS = {
    "slept_h": "How many hours did you sleep, the last time you slept?",
    "awake_h": "How many hours have you been awake since then?",
    "napped": "Have you had a nap today?",
    "sleep_noise": "Did noise disturb your sleep?",
    "sleep_light": "Did light disturb your sleep?",
    "sleep_heat": "Was it too warm where you slept?",
    "sleep_humidity": "Was it too humid where you slept?",
    "anxiety": "Did worry keep you awake?",
    "time_zone_changed": "Have you changed time zone in the last few days?",
    "sleep_disorder": "Do you have a sleep disorder?",
    "heavy_workload": "Has your work been heavy today?",
    "tedious_work": "Has your work been tedious today?",
}
_NAVIGATION_HINTS = (("Tab", "Rather not say"), ("Page Up", "Back"))
_MAX_INPUT_LENGTH = 5


def run_questionnaire(window: Window, names: Sequence[str]) -> dict[str, float]:
    """Ask the questions `names` in `window`. Tab skips a question, and Page Up returns to the previous one.

    Returns:
        The answers by name: hours, or 1 for yes and 0 for no. A skipped question has no entry.

    Raises:
        WindowClosedError: The user pressed Escape or closed the window.
    """
    answers: dict[str, float] = {}
    index = 0
    while index < len(names):
        name = names[index]
        answers.pop(name, None)
        answer, index_step = _prompt_question(window, f"Question {index + 1} of {len(names)}", name)
        if answer is not None:
            answers[name] = answer
        index = max(index + index_step, 0)
    return answers


def _prompt_question(window: Window, heading: str, name: str) -> tuple[float | None, int]:
    """Return the answer, if any, and the step to the next question: 1, or -1 to go back."""
    max_hours, text, warning = MAX_HOURS_BY_QUESTION.get(name), "", ""
    while True:
        if max_hours:
            body, key_hints = "For example 7, 6.5 or 6:30.", [("Enter", "Next"), *_NAVIGATION_HINTS]
            dialog = Dialog(heading, QUESTIONS[name], body, warning, input_text=text, key_hints=key_hints)
        else:
            dialog = Dialog(
                heading, QUESTIONS[name], key_hints=[("Y", "Yes"), ("N", "No"), *_NAVIGATION_HINTS]
            )
        draw_dialog(window.surface, dialog)
        for event in window.wait_for_dialog_events():
            key = get_pressed_key(event)
            if key in (pygame.K_TAB, pygame.K_PAGEUP):
                return None, 1 if key == pygame.K_TAB else -1
            if not max_hours:
                if key in (pygame.K_y, pygame.K_n):
                    return float(key == pygame.K_y), 1
            elif key == pygame.K_RETURN:
                if (hours := parse_hours(text)) is not None and hours <= max_hours:
                    return hours, 1
                warning = f"Please give a number of hours from 0 to {max_hours}."
            elif key == pygame.K_BACKSPACE:
                text = text[:-1]
            elif key and re.fullmatch(r"[0-9.,:]", event.unicode):
                text = (text + event.unicode)[:_MAX_INPUT_LENGTH]


def parse_hours(text: str) -> float | None:
    """Parse `text` such as "7", "6.5", "6,5" or "6:30" as hours. Return None if it is invalid."""
    if match := re.fullmatch(r"(\d+):([0-5]\d)", text):
        return int(match[1]) + int(match[2]) / 60
    return float(text.replace(",", ".")) if re.fullmatch(r"\d*[.,]?\d+", text) else None
