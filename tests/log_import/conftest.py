import pytest

from simbridge.log_import import read_log


@pytest.fixture(scope="session")
def import_log(tmp_path_factory):
    """import_log(content, map_text, NAME=text) writes a log, its map and any NAME.csv, and reads the log."""

    def write_and_read(content, map_text=None, **other_files):
        directory = tmp_path_factory.mktemp("log")
        (directory / "drive.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        for name, text in other_files.items():
            (directory / f"{name}.csv").write_text(text)
        if map_text is not None:
            (directory / "map.toml").write_text(map_text, encoding="utf-8")
        return read_log(directory / "drive.csv", None if map_text is None else directory / "map.toml")

    return write_and_read


@pytest.fixture(scope="session")
def examples_directory(pytestconfig):
    return pytestconfig.rootpath / "examples"
