import os

import pytest

from simbridge.eye_tracking.face_models import DETECTOR, LANDMARKS


@pytest.fixture(scope="session")
def face_models():
    """Skip the test if the face models are not installed. CI installs them, so there it fails instead."""
    if not (DETECTOR.path.is_file() and LANDMARKS.path.is_file()):
        stop_test = pytest.fail if os.environ.get("CI") else pytest.skip
        stop_test("the face models are not installed; run: simbridge eyes --install")
