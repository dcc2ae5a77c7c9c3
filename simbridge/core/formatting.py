"""Human-readable formatting of numbers, times and column names, for reports and terminal output."""

import math

MISSING_VALUE_TEXT = "\N{EN DASH}"
_UNITS_BY_SUFFIX = {
    "_per_min": "/min",
    "_per_hour": "/h",
    "_per_h": "/h",
    "_mps2": "m/s²",
    "_mps": "m/s",
    "_deg": "°",
    "_km": "km",
    "_m": "m",
    "_s": "s",
}
_DISPLAY_TERMS = {term.lower(): term for term in ("KSS", "Brier", "PERCLOS", "SD", "SDLP", "TLC", "TTC")}
_DISPLAY_TERMS["p15"] = "15th pct"


def format_clock_time(time_s: float) -> str:
    """Format `time_s` as M:SS, or as H:MM:SS from one hour."""
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def format_duration(duration_s: float) -> str:
    """Format `duration_s` to one decimal in the largest of h, min and s that gives a value of at least 2."""
    unit_s, unit = (
        (3600, "h") if abs(duration_s) >= 7200 else (60, "min") if abs(duration_s) >= 120 else (1, "s")
    )
    return f"{round(duration_s / unit_s, 1):g} {unit}"


def format_number(value: object) -> str:
    """Format `value` to three significant digits, or as an integer from 100. None and NaN give a dash."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return MISSING_VALUE_TEXT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as an integer percentage. None gives a dash."""
    return MISSING_VALUE_TEXT if fraction is None else f"{100 * fraction:.0f}\N{NO-BREAK SPACE}%"


def format_count(count: int, noun: str) -> str:
    """Format `count` followed by `noun`, pluralized unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def format_label(name: str) -> str:
    """Format the snake_case `name` in sentence case: `min_ttc` gives "Min TTC"."""
    text = " ".join(_DISPLAY_TERMS.get(word, word) for word in name.split("_"))
    return text[:1].upper() + text[1:]


def format_heading(name: str) -> str:
    """Format the column `name` as a label with its unit: `min_ttc_s` gives "Min TTC (s)"."""
    for suffix, unit in _UNITS_BY_SUFFIX.items():
        if name.endswith(suffix):
            return f"{format_label(name.removesuffix(suffix))} ({unit})"
    return format_label(name)
