import json
import shutil
from typing import NamedTuple

import pytest
from support import SAMPLES

from poolconv import result
from poolconv.cli.main import run
from poolconv.engine import tiles
from poolconv.formats.reader import reader_of
from poolconv.formats.registry import FORMATS
from poolconv.formats.writer import writer_of
from poolconv.runtime.process import computing


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    """The command line, in this process. A string is split at spaces; later arguments are not."""

    def __init__(self, capture):
        self.capture = capture

    def attempt(self, line, *more):
        with computing():  # As `__main__` arranges for a real process.
            status = run([*line.split(), *map(str, more)])
        return Outcome(status, *self.capture.readouterr())

    def __call__(self, line, *more):
        outcome = self.attempt(line, *more)
        assert outcome.status == 0, outcome.err
        return outcome

    def refuses(self, line, *more, status=1):
        """The one line of an error, after making sure that nothing was written."""
        before = sorted(self.folder.rglob("*"))
        outcome = self.attempt(line, *more)
        assert (outcome.status, outcome.out) == (status, ""), outcome
        assert outcome.err.count("\n") == 1
        assert "itself failed" not in outcome.err
        assert sorted(self.folder.rglob("*")) == before
        return outcome.err


@pytest.fixture(autouse=True, scope="session")
def formats_loaded():
    """A module that is first imported while a test has changed a constant would keep the change."""
    for format in FORMATS.values():
        reader_of(format)
        writer_of(format)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    for name in "duck.png", "grid4.txt", "grid7.txt":
        shutil.copy(SAMPLES / name, name)


@pytest.fixture
def cli(capfd, tmp_path):
    cli = Cli(capfd)
    cli.folder = tmp_path
    return cli


@pytest.fixture
def tiny_tiles(monkeypatch):
    """Call with a number of bytes, to cut even small images into many tiles."""

    def set_size(tile_bytes):
        monkeypatch.setattr(tiles, "TILE_BYTES", tile_bytes)
        monkeypatch.setattr(tiles, "_LEAST_WIDTH", 1)
        monkeypatch.setattr(tiles, "_MARGIN_SHARE", 0)
        result._program.cache_clear()

    yield set_size
    result._program.cache_clear()
