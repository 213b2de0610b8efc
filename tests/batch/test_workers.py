"""Batches in which something goes wrong at an exact moment, which a script arranges."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from generators import noise

from poolconv.batch.runner import MANY_FILES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")

SCRIPT = """
import os, signal
from poolconv.__main__ import main
from poolconv.runtime import process

process.tune_process()  # As in a real run: else BLAS has a thread, to which a signal can go.
from poolconv.output.writing import Output

def before_writing(source, act):
    write = Output.write
    Output.write = lambda one, *more: (one._input.name == source and act(), write(one, *more))[1]

signal.signal(signal.SIGINT, signal.default_int_handler)
{}
main()
"""


def run_with(mishap, count=MANY_FILES, more=""):
    """It returns only once every worker has gone, since they share its pipes."""
    if not os.path.exists("in"):
        os.mkdir("in")
        for number in range(count):
            np.save(f"in/{number:03}.npy", noise((200, 200) if number == 40 else (4, 4)))
    line = f"flip in -o out --json -j 2 {more}"
    return subprocess.run(
        [sys.executable, "-c", SCRIPT.format(mishap), *line.split()],
        capture_output=True,
        text=True,
        timeout=60,
        start_new_session=True,  # Its own process group, as a shell gives a job.
    )


@pytest.mark.parametrize("moment", ["before", "after_in_parent", "after_in_child"])
def test_ctrl_c_while_workers_start(moment):
    result = run_with(f"os.register_at_fork({moment}=lambda: os.killpg(0, signal.SIGINT))")
    assert (result.returncode, result.stderr.strip()) == (130, "")
    assert not list(Path().glob("out/.*"))


@pytest.mark.parametrize("count", [50, MANY_FILES])
def test_an_input_cut_short_meanwhile_fails_alone(count):
    result = run_with("before_writing('in/040.npy', lambda: os.truncate('in/040.npy', 999))", count)
    statuses = [json.loads(line)["status"] for line in result.stdout.splitlines()]
    assert (result.returncode, statuses.count("written"), statuses[40]) == (1, count - 1, "failed")
    assert result.stderr == "poolconv: in/040.npy: corrupt NPY: it is cut short\n"
    assert len(os.listdir("out")) == count - 1


def test_a_killed_worker_stops_a_batch_that_then_resumes():
    result = run_with("before_writing('in/040.npy', lambda: os.kill(os.getpid(), signal.SIGKILL))")
    assert result.returncode == 1
    assert result.stderr == "poolconv: a worker was killed; resume with --skip-existing\n"
    assert run_with("", more="--skip-existing").returncode == 0
    assert len(os.listdir("out")) == MANY_FILES


def test_a_workers_bug_shows_its_traceback_on_request(monkeypatch):
    monkeypatch.setenv("POOLCONV_DEBUG", "1")
    result = run_with("before_writing('in/040.npy', lambda: 1 / 0)")
    assert "Traceback" in result.stderr
    assert "in/040.npy: poolconv itself failed (ZeroDivisionError" in result.stderr
