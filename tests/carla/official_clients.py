"""Find the official clients that `simbridge carla install` has set up."""

import os

import pytest

from simbridge.carla.installation import list_installed_clients
from simbridge.carla.versions import DEFAULT_VERSION

# Read at import, since tests redirect HOME and SIMBRIDGE_CARLA_CLIENTS.
_INTERPRETERS = dict(list_installed_clients())


def require_client(version=DEFAULT_VERSION):
    """Return the interpreter of the client `version`. Without it the test skips, but in CI it fails."""
    if version not in _INTERPRETERS:
        message = f"the CARLA {version} client is not installed; run: simbridge carla install {version}"
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(message, pytrace=False)
        pytest.skip(message)
    return _INTERPRETERS[version]
