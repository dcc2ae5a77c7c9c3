"""Participant studies: configuration, counterbalancing, the questionnaire and sessions."""

import simbridge.cockpit  # noqa: F401  Configures pygame before any module here imports it.
