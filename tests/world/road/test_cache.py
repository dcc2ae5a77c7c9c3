import pytest

from simbridge.world.road import cache, opendrive
from tests.world.road.opendrive_fixtures import build_document, build_road

STRAIGHT_ARC = build_document(build_road(1, shape='<arc curvature="0"/>'))
SHIFTING_LANES = build_document(
    *(build_road(index, 100, (100 * index, 3.5 * index, 0)) for index in range(12))
)


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "get_cache_directory", lambda: tmp_path)
    return tmp_path / "roads"


def get_contents(corridor):
    return corridor.stations.tobytes(), corridor.route.item(), corridor.opendrive, corridor.warning


@pytest.mark.parametrize(
    "text",
    [build_document(build_road(1)), STRAIGHT_ARC, SHIFTING_LANES],
    ids=["plain", "normalized", "truncated"],
)
def test_cache_hit_returns_identical_corridor_without_import(cache_directory, monkeypatch, caplog, text):
    imported = cache.load_cached_corridor(text, "first.xodr")
    monkeypatch.setattr(opendrive, "import_corridor", None)
    cached = cache.load_cached_corridor(text, "second.xodr")
    assert get_contents(cached) == get_contents(imported)
    assert (cached.stations.dtype, cached.route.length_m) == (
        imported.stations.dtype,
        imported.route.length_m,
    )
    assert ("second.xodr: the route ends" in caplog.text) == (text == SHIFTING_LANES)


def test_cache_key_includes_start_and_document(cache_directory):
    arguments = [
        (build_document(build_road(1)), None),
        (build_document(build_road(1)), (1, -1, 50.0)),
        (build_document(build_road(1, 300)), None),
    ]
    lengths_m = [
        cache.load_cached_corridor(text, "road.xodr", start).route.length_m for text, start in arguments
    ]
    assert lengths_m == pytest.approx([200, 150, 300], abs=0.5)


@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.99])
def test_truncated_cache_entry_is_treated_as_miss(cache_directory, fraction):
    imported = cache.load_cached_corridor(STRAIGHT_ARC, "road.xodr")
    (path,) = cache_directory.iterdir()
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    assert get_contents(cache.load_cached_corridor(STRAIGHT_ARC, "road.xodr")) == get_contents(imported)


def test_cache_tolerates_unwritable_directory_and_evicts_old_entries(cache_directory, monkeypatch):
    cache_directory.touch()
    assert cache.load_cached_corridor(
        build_document(build_road(1)), "road.xodr"
    ).route.length_m == pytest.approx(200, abs=0.5)
    cache_directory.unlink()
    monkeypatch.setattr(cache, "MAX_CACHE_ENTRIES", 2)
    for length_m in (100, 200, 300):
        cache.load_cached_corridor(build_document(build_road(1, length_m)), "road.xodr")
    assert len(list(cache_directory.iterdir())) == 2
