import pytest

from poolconv.engine import running, strips


@pytest.fixture
def tiny_tiles(monkeypatch):
    """Call with a number of bytes, to cut even small images into many tiles."""

    def set_size(tile_bytes):
        monkeypatch.setattr(strips, "TILE_BYTES", tile_bytes)
        monkeypatch.setattr(strips, "_LEAST_WIDTH", 1)
        monkeypatch.setattr(strips, "_MARGIN_SHARE", 0)
        running.prepare.cache_clear()

    yield set_size
    running.prepare.cache_clear()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
