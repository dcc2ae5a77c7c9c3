import pytest

from simbridge.carla.config import CarlaConfig, parse_address, read_timeout_s, resolve_carla_config
from simbridge.core.errors import InputError


@pytest.mark.parametrize(
    ("address", "expected"), [("localhost", ("localhost", 2000)), (" 127.0.0.1:3000 ", ("127.0.0.1", 3000))]
)
def test_parse_address_defaults_the_port(address, expected):
    assert parse_address(address) == expected


@pytest.mark.parametrize(
    "address", ["", ":2000", "host:", "host:0", "host:70000", "tcp://host:2000", "host:²"]
)
def test_malformed_address_raises_input_error(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        CarlaConfig(address)


@pytest.mark.parametrize("text", ["", "soon", "0", "nan", "1e9"])
def test_invalid_timeout_raises_input_error(monkeypatch, text):
    monkeypatch.setenv("SIMBRIDGE_CARLA_TIMEOUT_S", text)

    with pytest.raises(InputError, match=r"between 0\.1 and 3600"):
        read_timeout_s()


def test_carla_python_without_the_carla_backend_is_rejected_in_both_spellings():
    with pytest.raises(
        InputError, match="carla_python would have no effect without backend='carla'"
    ) as raised:
        resolve_carla_config("embedded", None, "python3.12")

    assert raised.value.command_line_message == "--carla-python would have no effect without --backend carla"
