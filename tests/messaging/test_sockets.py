import pytest

from simbridge.core.errors import InputError
from simbridge.messaging import sockets


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "127.0.0.1.invalid"])
def test_non_loopback_address_requires_keys(host, tmp_path):
    with pytest.raises(InputError, match="needs CURVE keys"):
        sockets.validate_bind_address(f"tcp://{host}:5555", None)
    sockets.validate_bind_address(f"tcp://{host}:5555", tmp_path)
