"""Comparison of today's values with those that an earlier release stored."""


def assert_contains(actual, expected, path=""):
    """Assert that the JSON data `actual` equals `expected`, apart from keys that were added since."""
    if isinstance(expected, dict):
        for key in expected:
            assert key in actual, f"{path}.{key} is missing"
            assert_contains(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{path} has {len(actual)} items, expected {len(expected)}"
        for index, (actual_item, expected_item) in enumerate(zip(actual, expected, strict=True)):
            assert_contains(actual_item, expected_item, f"{path}[{index}]")
    else:
        assert actual == expected, f"{path} is {actual!r}, expected {expected!r}"
