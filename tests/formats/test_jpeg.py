"""Harmless quirks are read, damage is refused, and no picture in a stream is lost."""

import io
from pathlib import Path

import numpy as np
import pytest
from generators import noise
from PIL import Image
from support import SAMPLES, assert_same, samples_of, spawn

from poolconv.formats.jpeg import decoding
from poolconv.formats.jpeg.segments import END, HUFFMAN_TABLES, SCAN, START, Segment, Splitter

PHOTO = Image.open(SAMPLES / "harbour.png").convert("RGB").crop((100, 100, 175, 153))
KINDS = {
    "plain": {},
    "grey": {"mode": "L"},
    "optimised": {"optimize": True, "subsampling": 1, "quality": 98},
    "restarts": {"restart_marker_blocks": 2},
    "progressive": {"progressive": True},
    "progressive restarts": {"progressive": True, "restart_marker_rows": 1, "quality": 95},
}
SPARE = b"\0\0\0\0spare bytes\0\0"
VIDEO = b"\0\0\0\x10ftypmp42\0\0\0\0" + b"\0\0\1\0mdat\xff\xd8\xff\xe0" + noise(244).tobytes()
MOTION = b'<Container:Directory Item:Mime="image/jpeg" Item:Mime="video/mp4" GCamera:MotionPhoto>'


strict_only = pytest.mark.skipif(not decoding.simplejpeg, reason="needs the strict decoder")


@pytest.fixture(params=[pytest.param(True, marks=strict_only), False], ids=["strict", "lenient"])
def is_strict(request, monkeypatch):
    """With simplejpeg, where that is installed, and without it."""
    if not request.param:
        monkeypatch.setattr(decoding, "simplejpeg", None)
    return request.param


def jpeg(image=PHOTO, mode="RGB", format="jpeg", **settings):
    image.convert(mode).save(file := io.BytesIO(), format, **settings)
    return file.getvalue()


def flat(level, side=16, **settings):
    return jpeg(Image.new("L", (side, side), level), "L", **settings)


def rewritten(data, change):
    return START + b"".join(change(part) for part in Splitter.of(data).parts()[1:]) + END


def zeroed_scan_fields(data):
    def change(part):
        is_sequential = part.marker == SCAN and part.body.endswith(b"\0\x3f\0")
        return (part._replace(body=part.body[:-3] + bytes(3)) if is_sequential else part).pack()

    return rewritten(data, change)


QUIRKS = {
    "scan fields": zeroed_scan_fields,
    "version": lambda data: data.replace(b"JFIF\0\1\1", b"JFIF\0\2\1"),
    "stray byte": lambda data: data.replace(b"\xff\xdb", b"\7\xff\xdb", 1),
    "spare at restart": lambda data: data.replace(b"\xff\xd1", SPARE + b"\xff\xd1"),
    "spare at end": lambda data: data[:-2] + SPARE + END,
    "no end": lambda data: data[:-2],
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("quirks", [*([name] for name in QUIRKS), list(QUIRKS)], ids=str)
def test_quirks_change_no_pixel(cli, is_strict, kind, quirks):
    data = intact = jpeg(**KINDS[kind])
    for name in quirks:
        data = QUIRKS[name](data)
    Path("in.jpg").write_bytes(data)
    notes = cli("flip in.jpg -o out.npy --json").json["notes"]
    assert_same(np.load("out.npy"), np.asarray(Image.open(io.BytesIO(intact)))[:, ::-1])
    if is_strict or "no end" in quirks:
        assert any("spare bytes" in note for note in notes) == (len(data) > len(intact))


def test_a_webcam_frame_without_tables():
    intact = jpeg(**KINDS["restarts"])
    bare = rewritten(intact, lambda part: b"" if part.marker == HUFFMAN_TABLES else part.pack())
    Path("in.jpg").write_bytes(QUIRKS["spare at restart"](bare))
    assert_same(samples_of("in.jpg"), np.asarray(Image.open(io.BytesIO(intact))))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_quirk_hides_no_damage(cli, is_strict, kind, quirk):
    data = jpeg(**KINDS[kind])
    last_scan = data.rindex(b"\xff\xda")
    middle = (last_scan + len(data)) // 2
    missing_rows = data[:middle] + END
    bad_codes = data[:middle] + b"\xff\0" * 20 + data[middle + 40 :]
    damaged = [missing_rows, bad_codes, data[:last_scan] + END]
    if not is_strict:  # Then bad codes go unseen, and spare bytes after a cut are such.
        damaged = damaged[2:] if quirk == "spare at end" else damaged[::2]
    for broken in damaged:
        lacks_a_scan = broken.count(b"\xff\xda") < data.count(b"\xff\xda")
        quirky = QUIRKS[quirk](broken)
        # With its end marker, a progression may stop early.
        Path("bad.jpg").write_bytes(quirky.removesuffix(END) if lacks_a_scan else quirky)
        assert "corrupt JPEG" in cli.refuses("flip bad.jpg")


@pytest.mark.parametrize("kind", ["plain", "grey", "optimised", "progressive"])
@pytest.mark.parametrize("share", [0.3, 0.5, 0.9])
def test_an_unfinished_download_is_refused(cli, is_strict, kind, share):
    data = jpeg(Image.fromarray(noise((96, 96, 3))), **{"quality": 90} | KINDS[kind])
    Path("bad.jpg").write_bytes(data[: int(share * len(data))].ljust(len(data), b"\0"))
    assert "corrupt JPEG" in cli.refuses("flip bad.jpg")


def test_a_picture_that_ends_in_grey_is_whole(is_strict):
    Path("in.jpg").write_bytes(flat(128))
    assert (samples_of("in.jpg") == 128).all()


def test_a_progression_may_stop_early_if_it_is_marked_as_ended(is_strict):
    data = jpeg(progressive=True)
    Path("in.jpg").write_bytes(data[: data.rindex(b"\xff\xda")] + END)
    np.testing.assert_allclose(samples_of("in.jpg"), np.asarray(Image.open("in.jpg")), atol=3)


@pytest.mark.parametrize(("unit", "dpi"), [(None, None), (1, None), (2, 150)])
def test_a_resolution_needs_a_unit(cli, unit, dpi):
    exif = Image.Exif()
    exif.update({282: 300.0, 283: 300.0} | ({296: unit} if unit else {}))
    Path("in.jpg").write_bytes(jpeg(exif=exif))
    cli("pool in.jpg -o out.png")
    assert Image.open("out.png").info.get("dpi") == (dpi and pytest.approx((dpi, dpi), 1e-3))


@strict_only
def test_blocks_left_over_are_damage_and_not_spare_bytes(cli):
    data = jpeg()
    size = PHOTO.height.to_bytes(2) + PHOTO.width.to_bytes(2)
    Path("bad.jpg").write_bytes(data.replace(size, (32).to_bytes(2) + size[2:], 1))
    assert "corrupt JPEG" in cli.refuses("flip bad.jpg")


def test_unusual_sampling_is_read_and_checked(cli, is_strict):
    """Six blocks to a unit, as in 4:2:0, but the luma's lie in a column."""
    data = jpeg(Image.fromarray(noise((32, 32, 3)))).replace(b"\3\1\x22", b"\3\1\x14", 1)
    Path("in.jpg").write_bytes(data)
    assert_same(samples_of("in.jpg"), np.asarray(Image.open("in.jpg")))
    Path("bad.jpg").write_bytes(data[: -100 if is_strict else -400] + END)
    assert "corrupt JPEG" in cli.refuses("flip bad.jpg")


def levels_read(data):
    """The first sample of each frame, which must be the same from a file and from a pipe."""
    Path("stream").write_bytes(data)
    piped = spawn("flip - -o piped.npy --layout hwc", input=data)
    assert piped.returncode == 0, piped.stderr
    frames = samples_of("stream")
    assert_same(np.load("piped.npy"), frames)
    return frames.reshape(-1, 16 * 16)[:, 0].tolist()


@pytest.mark.parametrize("format", ["jpeg", "png"])
def test_pictures_are_found_whatever_parts_them(format):
    gaps = [b"", b"\n", bytes(9000), b"\xff" * 3, b"\r\n--frame\r\n\r\n", VIDEO, b"\r\n"]
    data = b"".join(flat(10 * n, format=format) + gap for n, gap in enumerate(gaps))
    assert levels_read(data) == [10 * n for n in range(len(gaps))]


def test_extras_are_no_frames_and_hide_none():
    exif = Image.Exif()
    exif[271] = "a camera"
    pair = flat(30, format="mpo", save_all=True, append_images=[Image.new("L", (16, 16), 99)])
    first_of_pair = pair[: pair.index(END + START) + 2]
    pictures = [
        flat(10, xmp=MOTION) + VIDEO,
        flat(20)[:-2],
        pair,
        first_of_pair + b"\n",
        flat(40),
        flat(50, xmp=MOTION + b"image/jpeg hdrgm:") + b"\0" + flat(99, xmp=b"hdrgm:") + VIDEO,
        flat(60, exif=exif) + b"DepthMap" + flat(99, side=8) + b"SEFT",
        flat(70),
    ]
    assert levels_read(b"".join(pictures)) == [10, 20, 30, 30, 40, 50, 60, 70]


def test_a_picture_of_another_format_is_not_passed_over(cli):
    Path("a.jpg").write_bytes(flat(1) + b"\n" + flat(2, format="png"))
    Path("b.png").write_bytes(flat(1, format="png") + flat(2))
    assert "a PNG follows" in cli.refuses("flip a.jpg")
    assert "a JPEG follows" in cli.refuses("flip b.png")


def test_what_is_not_carried_is_named_in_one_note(cli):
    data = jpeg(xmp=MOTION, comment="hello", exif=b"Exif\0\0II")
    Path("in.jpg").write_bytes(data[:2] + Segment(0xED, b"Photoshop 3").pack() + data[2:] + VIDEO)
    assert cli("flip in.jpg -o out.png --json").json["notes"] == [
        "not carried: EXIF, IPTC, XMP, comments, data after the picture"
    ]
