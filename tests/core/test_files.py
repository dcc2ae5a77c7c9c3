from pathlib import Path

import pytest

from simbridge.core import files
from simbridge.core.errors import InputError


def test_replace_file_retries_after_permission_errors(tmp_path, monkeypatch):
    pending_errors, original_replace = [PermissionError()] * 3, Path.replace

    def replace_locked_file(source, destination):
        if pending_errors:
            raise pending_errors.pop()
        return original_replace(source, destination)

    monkeypatch.setattr(Path, "replace", replace_locked_file)
    (tmp_path / "run.partial").write_text("new")
    files.replace_file(tmp_path / "run.partial", tmp_path / "run.json")
    assert (tmp_path / "run.json").read_text() == "new"


def test_write_new_file_does_not_overwrite(tmp_path):
    path = files.write_new_file(tmp_path / "new" / "model.onnx", b"first")
    with pytest.raises(InputError, match="exists already"):
        files.write_new_file(path, b"second")
    assert path.read_bytes() == b"first"
