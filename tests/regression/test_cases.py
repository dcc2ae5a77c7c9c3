import contextlib
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.errors import InputError
from simbridge.core.resources import SUITES
from simbridge.regression.case_config import Endpoints, create_case_configs
from simbridge.regression.cases import SuiteOverrides, load_suite
from simbridge.regression.suite_config import CaseTable


@pytest.fixture(scope="module")
def load_suite_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("suite") / "suite.toml"

    def load_text(text, **overrides):
        path.write_text(text, encoding="utf-8")
        return load_suite(path, SuiteOverrides(**overrides))

    return load_text


@pytest.mark.parametrize("name", SUITES.list_names())
def test_shipped_suite_is_valid(name):
    suite = load_suite(name, SuiteOverrides())
    configs = create_case_configs(suite, Endpoints(), write_report=False)
    assert list(configs) == [case.name for case in suite.cases]


@given(st.lists(st.lists(st.integers(0, 9), min_size=2, max_size=3, unique=True), min_size=1, max_size=3))
def test_sweep_expands_to_cartesian_product_with_references(load_suite_text, axes):
    sweep = "".join(f"sweep.k{index} = {json.dumps(values)}\n" for index, values in enumerate(axes))
    suite = load_suite_text(f"[[case]]\nscenario = 'cut-in'\ncompare.key = 'k0'\n{sweep}")
    cases = {case.name: case for case in suite.cases}
    assert [tuple(case.table.set.values()) for case in cases.values()] == list(itertools.product(*axes))
    for case in cases.values():
        if case.sweep_point["k0"] == axes[0][0]:
            assert case.reference_name is None
        else:
            assert cases[case.reference_name].sweep_point == case.sweep_point | {"k0": axes[0][0]}


def test_seed_offset_applies_to_seed_count_and_seed_list(load_suite_text):
    text = "[[case]]\nscenario = 'cut-in'\nseeds = 3\n[[case]]\nscenario = 'cut-in'\nseeds = [9, 4]"
    seeds = {case.name: case.table.seeds for case in load_suite_text(text, seed_offset=100).cases}
    assert seeds == {"cut-in": (100, 101, 102), "cut-in-2": (109, 104)}


@pytest.mark.parametrize(
    "value", ["0", "-1", "1.5", "true", "nan", "''", "'x'", "[]", "[[]]", "[1]", "{}", "{a = 1}"]
)
def test_any_value_for_any_key_loads_or_raises_input_error(load_suite_text, value):
    keys = [*CaseTable.model_fields, "sweep.model", "sweep.road", "sweep.scenario", "sweep.driver.kss"]
    keys += ["expect.collisions", "expect_event.after", "compare.key", "set.road.file", "set.actor"]
    accepted_count = 0
    for key in keys:
        scenario = "" if key.endswith("scenario") else "scenario = 'cut-in'"
        with contextlib.suppress(InputError):
            suite = load_suite_text(f"[[case]]\n{scenario}\n{key} = {value}")
            create_case_configs(suite, Endpoints(), write_report=False)
            accepted_count += 1
    assert accepted_count < len(keys) / 2
