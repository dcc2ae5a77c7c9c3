from pathlib import Path

import pytest

from simbridge.cockpit.hardware import CockpitConfig
from simbridge.core.errors import InputError


def test_error_names_fields_in_python_and_options_on_command_line():
    with pytest.raises(InputError) as raised:
        CockpitConfig(key_directory=Path("keys"))
    assert str(raised.value) == "key_directory would have no effect without publish_address"
    assert raised.value.command_line_message == "--keys would have no effect without --publish"
