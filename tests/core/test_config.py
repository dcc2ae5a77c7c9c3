import tomllib

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from simbridge.core.config import format_toml_value, read_toml
from simbridge.core.errors import InputError

strings = st.text(max_size=6) | st.text("'\"\\\n\t\x1b\x7f.# a", max_size=4)
toml_values = st.recursive(
    strings | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.dates() | st.times(),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(strings, children, max_size=3),
    max_leaves=8,
)


@settings(max_examples=200)
@given(toml_values, st.booleans())
@example([{"a": {"b": 1}, "c": 2}, {}], False)
@example({"": ""}, True)
def test_formatted_value_is_one_line_that_tomllib_reads_back(value, prefer_literal):
    text = format_toml_value(value, prefer_literal=prefer_literal)
    assert "\n" not in text
    assert tomllib.loads(f"value = {text}") == {"value": value}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"kind": "noise", "a b": ("C:\\x",)}, "{kind = 'noise', 'a b' = ['C:\\x']}"),
        ("driver's", '"driver\'s"'),
    ],
)
def test_prefer_literal_uses_single_quotes_where_possible(value, expected):
    assert format_toml_value(value, prefer_literal=True) == expected


@pytest.mark.parametrize("line", ['extends = "a\\u0000b"', 'monitor.compare = ["a\\u0000"]', '"\\u0000" = 1'])
def test_null_character_is_rejected(tmp_path, line):
    path = tmp_path / "scenario.toml"
    path.write_text(line)
    with pytest.raises(InputError, match="null character"):
        read_toml(path, "scenario")
