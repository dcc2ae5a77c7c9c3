import contextlib
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.errors import InputError
from simbridge.core.signals import SIGNAL_NAMES
from simbridge.messaging.protocol import (
    REPLY_TYPES,
    REQUEST_TYPES,
    decode_message,
    encode_message,
    to_signal_dict,
)

FIELD_NAMES = (
    "vehicle time_s signals context alerts speed_mps active events estimates kind level sleep p_drowsy"
)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(FIELD_NAMES.split())
    | st.text(max_size=5),
    lambda children: (
        st.lists(children, max_size=3)
        | st.dictionaries(st.sampled_from(FIELD_NAMES.split()), children, max_size=4)
    ),
    max_leaves=8,
)


@given(st.lists(st.floats(width=32), min_size=len(SIGNAL_NAMES), max_size=len(SIGNAL_NAMES)))
def test_signals_round_trip_exactly_through_strict_json(values):
    message = encode_message("sample", time_s=0.1, signals=to_signal_dict(values))
    json.loads(message, parse_constant=pytest.fail)
    received = decode_message(message, REQUEST_TYPES).signals
    np.testing.assert_array_equal(
        [math.nan if received[name] is None else received[name] for name in SIGNAL_NAMES], values
    )


@pytest.mark.parametrize("spelling", ['"Infinity"', '"inf"', "Infinity", "1e999"])
def test_infinity_is_accepted_in_each_spelling(spelling):
    message = f'{{"version": 1, "type": "sample", "time_s": 0, "signals": {{"gap_front_m": {spelling}}}}}'
    assert decode_message(message.encode(), REQUEST_TYPES).signals == {"gap_front_m": math.inf}


@pytest.mark.parametrize("message_type", [*REQUEST_TYPES, *REPLY_TYPES])
@given(fields=st.dictionaries(st.sampled_from(FIELD_NAMES.split()), json_values, max_size=3))
def test_arbitrary_fields_decode_or_raise_input_error(message_type, fields):
    message_types = REQUEST_TYPES | REPLY_TYPES
    message = json.dumps({"version": 1, "type": message_type, **fields}).encode()
    with contextlib.suppress(InputError):
        assert type(decode_message(message, message_types)) is message_types[message_type]


@given(st.binary(max_size=40) | json_values.map(lambda value: json.dumps(value).encode()))
def test_message_without_version_raises_input_error(message):
    with pytest.raises(InputError):
        decode_message(message, REQUEST_TYPES)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "'active' is missing"),
        ({"active": {"drowsy": 1}}, "did you mean 'drowsiness'"),
        ({"active": {"drowsiness": 3}}, "must be at most 2, got 3"),
        ({"active": {}, "events": [{"kind": "collision"}]}, "unknown alert 'collision'"),
        ({"active": {}, "foreground": "sleep"}, "not an active alert"),
        ({"active": {}, "estimates": {"p_drowsy": 80}}, "p_drowsy must be from 0 to 1"),
    ],
)
def test_invalid_state_reply_error_names_cause(fields, message):
    with pytest.raises(InputError, match=message):
        decode_message(encode_message("state", **fields), REPLY_TYPES)
