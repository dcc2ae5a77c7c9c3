from hypothesis import given
from hypothesis import strategies as st

from simbridge.studies.questionnaire import parse_hours


@given(st.integers(0, 23), st.sampled_from([(".5", 0.5), (",25", 0.25), (":45", 0.75), ("", 0)]))
def test_parse_hours_accepts_decimal_and_clock_notation(hours, suffix_and_fraction):
    suffix, fraction = suffix_and_fraction
    assert parse_hours(f"{hours}{suffix}") == hours + fraction
    assert parse_hours(f"{hours}:7") is None
