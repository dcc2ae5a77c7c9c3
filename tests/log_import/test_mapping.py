import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.errors import InputError
from simbridge.log_import.mapping import SignalMap, TimeMap
from tests.log_import.log_fixtures import format_log


@pytest.mark.parametrize(
    ("map_text", "message"),
    [
        ('signals.sped_mps = "a"', "did you mean 'speed_mps'"),
        ('signals.speed_mps = { colum = "a" }', "did you mean 'signals.speed_mps.column'"),
        ('signals.speed_mps = "aa"', "no column 'aa'; did you mean 'a'"),
        ("signals.speed_mps = 9", "no column 9; the file has 2"),
        ('signals.speed_mps = { column = "a", unit = "ft" }', "cannot be in 'ft'; its units are m/s, km/h"),
        ('signals.speed_mps = { column = "a", nobody = 0 }', "only a gap"),
        ('signals.lateral_offset_m = { column = "a", origin = "right-line" }', "needs the lane's width"),
        ('labels = { one = "a", two = "a" }', "need label_rule"),
        ('labels.one = "a"', "line 2, column 'a': '5.0' is not on the scale"),
        ("format = 2", "needs a newer simbridge"),
    ],
)
def test_invalid_map_error_names_cause(import_log, map_text, message):
    with pytest.raises(InputError, match=message):
        import_log(format_log(a=[5, 6]), map_text)


def generate_toml_lines(keys):
    words = ["a", "b", "time_s", "km/h", "ms", "clock", "aspect-ratio", "right-edge", "sort", ""]
    value = st.one_of(
        st.sampled_from(words), st.integers(-1, 4), st.sampled_from([0.5, 1e300]), st.booleans()
    )
    entries = st.dictionaries(st.sampled_from(sorted(keys)), value | st.lists(value, max_size=2), max_size=2)
    return entries.map(lambda table: [f"{key} = {json.dumps(item)}" for key, item in table.items()])


@given(
    time=st.just([]) | generate_toml_lines(TimeMap.model_fields),
    name=st.sampled_from(["speed_mps", "gap_front_m", "eye_openness", "lateral_offset_m", "kss"]),
    signal=generate_toml_lines(SignalMap.model_fields.keys() - {"column"}),
)
def test_arbitrary_map_gives_valid_log_or_input_error(import_log, time, name, signal):
    map_text = "\n".join(["[time]", *time, f"[signals.{name}]", 'column = "a"', *signal])
    with contextlib.suppress(InputError):
        samples = import_log(format_log(a=[1, 2, ""], b=[1, 0, 1], lane_width_m=[3] * 3), map_text).samples
        assert np.all(np.diff(samples["time_s"]) > 0)
