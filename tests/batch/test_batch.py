"""Folders and lists, through real processes."""

import json
import os
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from generators import noise
from PIL import Image
from support import COMMAND, posix_only, spawn

from poolconv.batch.runner import MANY_FILES, MEMORY_BYTES, Budget, Tally
from poolconv.output.report import Report
from poolconv.runtime.threads import ordered_map
from poolconv.views.text.summary import summary_view


def ducks(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("duck.png", name)


def listing(folder="out"):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_messy_tree_is_mirrored():
    ducks(
        "in/a[red] 100%.PNG", "in/deep/er/b.png", "in/.hidden.png", "in/.git/c.png", "in/notes.txt"
    )
    Path("in/broken.jpg").write_bytes(b"\xff\xd8\xff")
    result = spawn("pool in -r -o out")
    assert listing() == ["a[red] 100%.PNG", "deep/er/b.png"]
    assert result.returncode == 1
    assert b"broken.jpg: corrupt JPEG" in result.stderr
    for text in "16x16x3", "8x8x3", "2 hidden", "1 not images", "broken.jpg", "2 written, 1 failed":
        assert text.encode() in result.stdout


def test_subfolders_need_r():
    ducks("in/a.png", "in/sub/b.png")
    assert b"1 subfolders (add -r)" in spawn("pool in -o out --format tiff").stdout
    assert listing() == ["a.tif"]


def test_several_folders_keep_their_names_and_globs_expand():
    ducks("train/a.png", "val/a.png", "x1.png", "x2.png")
    assert spawn("pool train val/ x?.png -o out").returncode == 0
    assert listing() == ["train/a.png", "val/a.png", "x1.png", "x2.png"]


@posix_only
def test_links_and_odd_files():
    ducks("in/sub/a.png", "elsewhere/b.png", os.fsdecode(b"in/new\nline.png"))
    os.symlink("..", "in/sub/loop")
    os.symlink("..", "in/up")
    os.symlink("../elsewhere", "in/linked")
    os.mkfifo("in/pipe.png")
    result = spawn("pool in -r -o out")
    assert (result.returncode, listing()) == (0, ["linked/b.png", "new\nline.png", "sub/a.png"])
    assert b"2 looping links" in result.stdout


def test_the_output_folder_is_never_read():
    ducks("in/a.png")
    for _ in range(2):
        assert spawn("pool in -r -o in/small").returncode == 0
    assert listing("in") == ["a.png", "small/a.png"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pool in/a.png other/a.png -o out", "would both be written to"),
        ("pool in --format npy -o out", "would both be written to"),
        ("pool in -o in --overwrite", "also an input"),
        ("pool duck.png in/a.png -o in --overwrite", "also an input"),
        ("pool in", "need -o FOLDER"),
        ("pool in -o out.png", "names a file"),
        ("pool in - -o out", "standard input"),
        ("pool in -o out --shard 0/2", "K from 1 to N"),
        ("pool in -o out --show", "one input"),
    ],
)
def test_a_clash_stops_the_run_before_any_write(cli, line, message):
    ducks("in/a.png", "in/a.tif", "other/a.png")
    assert message in cli.refuses(line, status=2)


def test_lists_of_files():
    ducks("in/a/x.png", "in/b/x.png")
    found = b"./in\0./in/a/x.png\0./in/b/x.png\0./in/a/x.png\0"
    assert spawn("pool --files-from - -0 -o out", input=found).returncode == 0
    assert listing() == ["in/a/x.png", "in/b/x.png"]
    Path("list.txt").write_text(
        "".join(f"{Path(p).resolve()}\r\n" for p in ("in/a/x.png", "in/b/x.png")), "utf-8-sig"
    )
    assert spawn("pool --files-from list.txt -o absolute").returncode == 0
    assert listing("absolute") == ["a/x.png", "b/x.png"]
    assert b"add -0" in spawn("pool --files-from - -o out", input=found).stderr


def test_a_dry_run_reads_headers_and_writes_nothing():
    ducks("in/a.png")
    Image.fromarray(noise((31, 41, 3))).save("in/b.jpg")
    Path("in/b.jpg").write_bytes(Path("in/b.jpg").read_bytes()[:700])  # Its pixels are gone.
    reports = records(spawn("pool in -o out --dry-run --json"))
    assert [(r["status"], r["unread"]["pixels"]) for r in reports] == [
        ("planned", 0),
        ("planned", 71),
    ]
    assert not os.path.exists("out")


def test_shards_split_a_batch_stably():
    def shard(number):
        return {r["input"] for r in records(spawn(f"pool in -o out --json --shard {number}/3"))}

    ducks(*(f"in/{number:03}.png" for number in range(60)))
    shards = [shard(number) for number in (1, 2, 3)]
    assert sum(map(len, shards)) == len(set().union(*shards)) == len(listing()) == 60
    assert min(map(len, shards)) >= 10
    os.remove("in/000.png")
    assert shard(2) == shards[1] - {os.path.join("in", "000.png")}


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
@pytest.mark.parametrize(("count", "side"), [(40, 600), (500, 150)])  # On threads; on workers.
def test_an_interrupted_batch_leaves_whole_files_and_resumes(name, status, count, side):
    os.mkdir("in")
    samples = noise((side, side, 3))
    np.save("one.npy", samples)
    for number in range(count):
        os.link("one.npy", f"in/{number}.npy")
    line = "flip in -o out --format png --json -j 3"
    with subprocess.Popen(
        [*COMMAND, *line.split(), "--compression", "small"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdout.readline()
        child.send_signal(getattr(signal, name))
        assert child.wait(30) == status
        assert not child.stderr.read().strip()
    finished = [name for name in listing() if not name.startswith(".")]
    assert 0 < len(finished) < count
    assert finished == listing() or name == "SIGKILL"
    for done in finished:
        assert np.array_equal(Image.open(f"out/{done}"), samples[:, ::-1])
    statuses = [report["status"] for report in records(spawn(f"{line} --skip-existing"))]
    assert (statuses.count("skipped"), statuses.count("written")) == (
        len(finished),
        count - len(finished),
    )


@posix_only
def test_a_terminal_gets_a_progress_bar():
    ducks("in/a.png", "in/b.png")
    controller, terminal = os.openpty()
    result = spawn("pool in -o out", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while more := os.read(controller, 9999):
            shown += more
    assert all(part in shown for part in (b"2/2", b"files/s", b"left"))
    assert b"2 written" in result.stdout


@pytest.mark.parametrize(
    ("held_bytes", "threads_each"), [(1, 1), (MEMORY_BYTES // 2, 4), (9 * MEMORY_BYTES, 8)]
)
def test_large_files_take_more_of_the_budget(held_bytes, threads_each):
    budget, in_use, lock = Budget(threads=8, files=40), [0], threading.Lock()

    def work(_):
        with budget.share(held_bytes) as threads:
            with lock:
                in_use.append(in_use[-1] + threads)
            time.sleep(0.001)
            with lock:
                in_use.append(in_use[-1] - threads)
        return threads

    assert set(ordered_map(work, range(40), 8)) == {threads_each}
    assert max(in_use) <= 8


def test_worker_processes_write_the_same_files():
    ducks(*(f"in/{number:03}.png" for number in range(MANY_FILES)))
    Path("in/001.png").write_bytes(b"\x89PNG")
    result = spawn("flip in -o out --json -j 2")
    reports = records(result)
    assert (result.returncode, len(reports), len(listing())) == (1, MANY_FILES, MANY_FILES - 1)
    assert [report["status"] for report in reports[:3]] == ["written", "failed", "written"]
    spawn("flip duck.png")
    assert Path(f"out/{MANY_FILES - 1:03}.png").read_bytes() == Path("duck.flip.png").read_bytes()


def test_worker_processes_leave_large_files_to_the_budget():
    ducks(*(f"in/{number:03}.png" for number in range(MANY_FILES)))
    np.lib.format.open_memmap("in/000.npy", "w+", np.uint8, (40_000, 40_000))  # Sparse on disk.
    reports = records(spawn("flip in --axis diagonal -o out --dry-run --json -j 2"))
    assert len(reports) == MANY_FILES + 1
    assert (Path(reports[-1]["input"]).name, reports[-1]["status"]) == ("000.npy", "planned")


def test_few_files_share_the_threads():
    with Budget(threads=8, files=2).share(1) as threads:
        assert threads == 4


def test_pictures_that_cannot_be_read_are_each_named(cli):
    names = "in/a.HEIC", "in/b.jxl", "in/c.nef", "in/d.dng"
    ducks(*names)
    assert cli.attempt("pool in -o out").err.count("unsupported") == len(names)
    ducks("in/e.png", "in/e.xmp")
    outcome = cli.attempt("pool in -o out")
    assert (outcome.status, listing()) == (1, ["e.png"])
    assert "c.nef: unsupported camera raw file" in outcome.err
    assert all(text in outcome.out for text in ("1 not images", "1 written, 4 failed"))
    shards = [cli.attempt(f"pool in -o out --shard {number}/2").err for number in (1, 2)]
    assert sorted("".join(shards).splitlines()) == outcome.err.splitlines()


@posix_only
def test_a_drive_with_no_inode_numbers(cli, monkeypatch):
    def unnumbered(*arguments, stat=os.stat, **settings):
        status = stat(*arguments, **settings)
        return os.stat_result((status.st_mode, 0, *status[2:]))

    ducks("in/a.png", "in/sub/deep/b.png")
    os.symlink("..", "in/sub/loop")
    monkeypatch.setattr(os, "stat", unnumbered)
    for _ in range(2):
        assert "1 looping links" in cli("pool in -r -o out --overwrite").out
    assert listing() == ["a.png", "sub/deep/b.png"]
    assert "Wrote out/a.png" in cli("pool duck.png -o out/a.png").out
    assert "also an input" in cli.refuses("pool in/a.png -o in/sub/loop/a.png", status=2)


@posix_only
@pytest.mark.parametrize(("link", "target"), [("out/y", "x"), ("out/x/b.png", "a.png")])
def test_two_outputs_joined_by_a_link_are_refused(cli, link, target):
    ducks("in/x/a.png", "in/x/b.png", "in/y/a.png")
    os.makedirs("out/x")
    os.symlink(target, link)
    assert "which is also out/x/a.png" in cli.refuses("pool in -r -o out --overwrite", status=2)


def test_the_summary_adds_up_missing_samples():
    def summary(*counts):
        tally = Tally(Counter())
        for missing in counts:
            tally.add(Report("a.tif", "out/a.tif", "written", missing=missing))
        return list(summary_view(tally, "out", 80))

    assert "Missing: 7 samples in the input, 3 in the output." in summary((4, 1), None, (3, 2))
    assert summary(None) == ["1 written; output in out"]
