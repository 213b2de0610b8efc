"""Full disks, signals, forks and files that change: nothing is lost, leaked or left hanging."""

import os
import signal
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile
from generators import noise
from PIL import Image
from support import COMMAND, posix_only, spawn
from threadpoolctl import threadpool_info

from poolconv import Flip, Pool, PoolconvError, apply, check, explain, process
from poolconv.formats.source import Source

ACCESS_LIST = "system.posix_acl_access"


@posix_only
@pytest.mark.parametrize("suffix", ["bmp", "gif", "webp", "avif", "jpg", "asc", "npy", "tif"])
def test_a_disk_that_fills_in_the_last_block(suffix):
    import resource

    Image.fromarray(noise((40, 40))).save("in.png")
    process("in.png", output := Path(f"out.{suffix}"), Flip("vertical"))
    limit, old = output.stat().st_size - 60, output.read_bytes()
    result = spawn(
        f"flip in.png -o {output}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (result.returncode, output.read_bytes()) == (1, old)


def access_list(owner, user, group, mask):
    """As Linux stores it, with one named user and nothing for others."""
    entries = (1, owner, 0), (2, user, 12345), (4, group, 0), (16, mask, 0), (32, 0, 0)
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's ACLs")
def test_a_replaced_file_has_the_same_access_list(cli):
    for name in "listed.png", "plain.png":
        cli(f"flip duck.png -o {name}")
    try:
        os.setxattr("listed.png", ACCESS_LIST, access_list(6, 6, 0, 6))
        os.setxattr(".", "system.posix_acl_default", access_list(7, 7, 7, 7))
    except OSError:
        pytest.skip("this file system has no ACLs")
    before = os.getxattr("listed.png", ACCESS_LIST)
    for name in "listed.png", "plain.png":
        cli(f"pool duck.png -o {name}")
    assert os.getxattr("listed.png", ACCESS_LIST) == before
    assert ACCESS_LIST not in os.listxattr("plain.png")


@pytest.mark.parametrize(
    "action",
    [
        lambda: process("in.npy", "out.npy", Pool()),
        lambda: explain("in.npy", Pool(), 0, 0),
        lambda: check("in.npy", Pool("max", "global"), [[0]]),
    ],
)
def test_an_input_that_is_rewritten_meanwhile_is_a_failure(monkeypatch, action):
    np.save("in.npy", noise((8, 8)))
    os.utime("in.npy", (1, 1))
    fill = Source.fill

    def fill_and_rewrite(source, buffer):
        fill(source, buffer)
        with open("in.npy", "r+b") as file:
            np.save(file, noise((8, 8), seed=1))

    monkeypatch.setattr(Source, "fill", fill_and_rewrite)
    with pytest.raises(PoolconvError, match=r"in\.npy: it changed"):
        action()
    assert not Path("out.npy").exists()


def started(line, **settings):
    """A process that has begun to write."""
    running = subprocess.Popen([*COMMAND, *line.split()], stderr=subprocess.DEVNULL, **settings)
    while not any(Path().glob(".poolconv-*")):
        assert running.poll() is None
        time.sleep(0.01)
    return running


@posix_only
@pytest.mark.parametrize(("on_hangup", "status"), [(signal.SIG_DFL, 129), (signal.SIG_IGN, 0)])
def test_a_hangup_leaves_no_part_and_nohup_is_obeyed(on_hangup, status):
    reader, writer = os.pipe()
    os.write(writer, b"P5 100 2 255\n" + bytes(100))
    with started(
        "flip - -q -o out.pgm",
        stdin=reader,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, on_hangup),
    ) as running:
        running.send_signal(signal.SIGHUP)
        os.write(writer, bytes(100))
        os.close(writer)
    os.close(reader)
    assert (running.returncode, list(Path().glob(".poolconv-*"))) == (status, [])


@posix_only
def test_a_signal_does_not_wait_for_an_encoder():
    """This encoder never returns, and like a real one it lets no handler run in its thread."""
    script = """import signal, threading
from PIL import Image
from poolconv.__main__ import main
def stuck(*arguments, **settings):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    print(flush=True)
    threading.Event().wait()
Image.Image.save = stuck
main()"""
    command = [sys.executable, "-c", script, "flip", "duck.png", "-o", "out.webp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        try:
            running.stdout.readline()
            running.terminate()
            assert (running.wait(30), list(Path().glob(".poolconv-*"))) == (143, [])
        finally:
            running.kill()


def test_an_encoder_that_fails_gives_one_line(cli, monkeypatch):
    def fail(*arguments, **settings):
        raise ValueError("encoding error 1")

    monkeypatch.setattr(Image.Image, "save", fail)
    assert "perhaps for lack of memory" in cli.refuses("flip duck.png -o out.webp")


class Stalling:
    """An image that keeps `apply` waiting until it is released."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __array__(self, dtype=None, copy=None):
        self.entered.set()
        self.released.wait(60)
        return np.ones((2, 2))


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_overlapping_calls_give_blas_its_threads_back(order):
    before, images = threadpool_info(), [Stalling(), Stalling()]
    with ThreadPoolExecutor(2) as pool:
        futures = []
        for image in images:
            futures.append(pool.submit(apply, image, Pool()))
            image.entered.wait(60)
        for index in order:
            images[index].released.set()
            futures[index].result()
    assert threadpool_info() == before


@posix_only
def test_a_child_that_is_forked_during_a_call_can_make_its_own():
    script = """import os, signal, threading, numpy as np
from poolconv import Conv, apply, process
def work():
    apply(np.ones((9, 9)), Conv("box"))
    process("duck.png", f"{os.getpid()}.npy", Conv("box"))
def keep_working():
    while True:
        work()
work()
threading.Thread(target=keep_working, daemon=True).start()
for _ in range(60):
    if not os.fork():
        signal.alarm(20)
        work()
        os._exit(0)
    assert os.wait()[1] == 0
os._exit(0)"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True, timeout=100)


@pytest.mark.parametrize("method", ["max", "min", "avg", "sum"])
def test_a_global_pool_is_explained_as_it_streams_by(cli, tiny_tiles, method):
    samples = np.ma.masked_equal(noise((150, 140), "u2") // 16, 4095)
    np.save("in.npy", samples.data)
    tiny_tiles(4000)
    line = f"explain in.npy --pool {method},size=global --nodata 4095 --row 0 --col 0"
    if method in ("max", "min"):
        place = divmod(getattr(samples, f"arg{method}")(), 140)
        assert tuple(cli(f"{line} --json").json["winner"].values()) == place
    else:
        assert f"sum of {samples.count()} values is {samples.sum()}." in cli(line).out


@pytest.mark.parametrize("tag", [42112, 270])
def test_metadata_that_nests_deeply(cli, tag):
    nested = "<Item>" * 5000 + "</Item>" * 5000
    text = f'<?xml version="1.0"?><OME>{nested}</OME>'
    settings = {"description": text} if tag == 270 else {"extratags": [(tag, "s", 0, text)]}
    tifffile.imwrite("in.tif", noise((4, 4)), metadata=None, **settings)
    assert "nests more than" in cli.refuses("pool in.tif")
