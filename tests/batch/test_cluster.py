"""A real Dask cluster on this computer, with two worker processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from generators import noise
from support import COMMAND, assert_same, posix_only, samples_of

pytestmark = posix_only
DASK = [sys.executable, "-m", "dask"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


class Cluster:
    """Its processes run in another folder than the command does."""

    def __init__(self):
        self.address, self.workers = unused_address(), []
        os.mkdir("elsewhere")
        where = ["--host", self.address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = subprocess.Popen([*DASK, "scheduler", *where], cwd="elsewhere", **QUIET)

    def add_workers(self, count):
        """Start more, and wait until there are two."""
        line = [*DASK, "worker", self.address, "--nthreads=1", "--no-nanny", "--no-dashboard"]
        line += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        self.workers += [subprocess.Popen(line, cwd="elsewhere", **QUIET) for _ in range(count)]
        with Client(self.address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)

    @contextmanager
    def midway(self, line, pattern):
        """Run a command, and hold the workers still once they have begun to write."""
        command = [*COMMAND, *line.split(), "--json", "--scheduler", self.address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
            while len(list(Path().glob(pattern))) < 3:
                assert run.poll() is None, run.stderr.read()
                time.sleep(0.002)
            self._signal(signal.SIGSTOP)
            assert run.poll() is None
            yield run
            self._signal(signal.SIGCONT)
            self.out, self.err = run.communicate(timeout=60)

    def _signal(self, number):
        for worker in self.workers:
            worker.send_signal(number)


@pytest.fixture
def cluster():
    cluster = Cluster()
    try:
        cluster.add_workers(2)
        yield cluster
    finally:
        for process in *cluster.workers, cluster.scheduler:
            process.kill()
            process.wait()


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def records(text):
    return sorted(map(json.loads, text.splitlines()), key=lambda record: record["input"])


def test_a_killed_worker_costs_only_time_and_a_lost_scheduler_leaves_nothing(cli, cluster):
    os.mkdir("in")
    for number in range(60):
        np.save(f"in/{number:02}.npy", noise((200, 200), seed=number))
    Path("in/30.npy").write_bytes(b"\x93NUMPY damage")
    np.save("volume.npy", noise((21, 600, 500), "u2") % 9)
    volume = "pool volume.npy --layout zyx --nodata 1 --method median --size 2x2x2 --levels 2"
    for line, name, pattern in [
        ("pool in --method median --size 5 --stride 1", "out", "out/*.npy"),
        (volume, "out.zarr", ".poolconv-*/0/c/*"),
    ]:
        local = cli.attempt(f"{line} -o {name} --json")
        os.rename(name, f"local-{name}")
        with cluster.midway(f"{line} -o {name}", pattern) as run:
            cluster.workers.pop().kill()
        assert (run.returncode, cluster.err.decode()) == (local.status, local.err)
        assert records(cluster.out) == records(local.out)
        assert contents(name) == contents(f"local-{name}")
        cluster.add_workers(1)

    np.save("map.npy", noise((5000, 700), "i2"))
    for number, steps in enumerate(
        [
            "--nodata 1 --pool avg,size=3 --levels 3",
            "--conv gaussian,sigma=1,padding=same --flip vertical --dtype uint8 --range clip",
            "--conv sobel-x --range normalize",
        ]
    ):
        line = f"run map.npy {steps} --json -o {number}.zarr"
        local = cli(line).json
        os.rename(f"{number}.zarr", f"local-{number}.zarr")
        assert cli(line, "--scheduler", cluster.address).json == local
        assert contents(f"{number}.zarr") == contents(f"local-{number}.zarr")

    before = sorted(os.listdir())
    with cluster.midway(f"{volume} -o lost.zarr", ".poolconv-*/0/c/*") as run:
        cluster.scheduler.kill()
    assert (run.returncode, cluster.err.count(b"\n"), b"was lost" in cluster.err) == (1, 1, True)
    assert sorted(os.listdir()) == before


def test_what_a_cluster_cannot_do_is_one_line(cli):
    address = unused_address()
    assert "no Dask scheduler" in cli.refuses(f"pool duck.png -o out.zarr --scheduler {address}")
    assert "write .zarr" in cli.refuses(f"pool duck.png --scheduler {address}", status=2)
    assert "is empty" in cli.refuses("pool duck.png -o out.zarr --scheduler", "", status=2)


def test_one_frame_of_a_store(cli, cluster):
    np.save("in.npy", noise((2, 3, 16, 16)))
    cli("flip in.npy --layout tzyx -o in.zarr")
    cli("pool in.zarr --frame 1 -o here.zarr")
    cli(f"pool in.zarr --frame 1 -o there.zarr --scheduler {cluster.address}")
    assert_same(samples_of("there.zarr"), samples_of("here.zarr"))
