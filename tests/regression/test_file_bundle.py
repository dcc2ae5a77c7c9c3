from pathlib import Path

from simbridge.regression.file_bundle import FileBundle


def test_windows_path_keeps_its_file_name_on_any_worker(tmp_path):
    to_local_path = FileBundle({r"C:\models\custom.onnx": {".": b"model"}}).extract_files(tmp_path)
    local_path = Path(to_local_path(r"C:\models\custom.onnx"))
    assert (local_path.name, local_path.read_bytes()) == ("custom.onnx", b"model")
