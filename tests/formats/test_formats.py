"""What all formats share, and the formats without a file of their own here."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from generators import noise
from PIL import Image, ImageOps
from support import PROFILE, SAMPLES, assert_same, frames_of, read_png, samples_of, write_png

from poolconv.formats.jpeg import decoding
from poolconv.formats.jpeg import writer as jpeg

EXACT = {
    "png": (1, 2, 3, 4),
    "tif": (1, 2, 3, 4),
    "pam": (1, 2, 3, 4),
    "webp": (3, 4),
    "bmp": (1, 3, 4),
    "avif": (1, 3, 4),
    "pgm": (1,),
    "ppm": (3,),
    "gif": (3,),
}


@pytest.mark.parametrize(("suffix", "channels"), [(s, c) for s, cs in EXACT.items() for c in cs])
def test_lossless_formats_keep_every_sample(cli, suffix, channels):
    samples = noise((11, 13, channels)).squeeze()
    samples[0, :2] = [0, 9, 9, 0][:channels] if channels > 1 else 0  # A hidden colour, for RGBA.
    write_png("in.png", samples)
    cli(f"flip in.png -o OUT.{suffix.upper()}")
    assert_same(samples_of(f"OUT.{suffix.upper()}"), samples[:, ::-1])
    if suffix != "pam":
        theirs = Image.open(f"OUT.{suffix.upper()}")
        assert_same(
            np.asarray(theirs.convert("RGB") if suffix == "gif" else theirs), samples[:, ::-1]
        )


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_and_exif_dropped(cli, suffix, orientation):
    exif = Image.Exif()
    exif.update({274: orientation, 271: "a secret camera"})
    Image.fromarray(noise((16, 24, 3))).save(f"in.{suffix}", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(f"in.{suffix}")))
    assert_same(samples_of(f"in.{suffix}"), expected)
    size = cli(f"flip in.{suffix} --dry-run --json").json["steps"][0]["input"]
    assert (size["height"], size["width"]) == expected.shape[:2]
    cli(f"flip in.{suffix}")
    assert b"secret" not in Path(f"in.flip.{suffix}").read_bytes()


@pytest.mark.parametrize("source", ["png", "jpg", "tif", "webp"])
@pytest.mark.parametrize("target", ["png", "jpg", "tif", "webp", "avif"])
def test_the_profile_is_carried_while_the_colours_are(cli, source, target):
    Image.fromarray(noise((8, 8, 3))).save(f"in.{source}", icc_profile=PROFILE)
    cli(f"pool in.{source} -o out.{target}")
    assert Image.open(f"out.{target}").info["icc_profile"] == PROFILE
    assert "profile dropped" in cli(f"pool in.{source} --gray -o grey.{target}").out
    assert not Image.open(f"grey.{target}").info.get("icc_profile")


@pytest.mark.parametrize("source", ["png", "jpg", "tif", "bmp"])
@pytest.mark.parametrize("target", ["png", "jpg", "tif", "bmp"])
def test_resolution_is_divided_by_the_stride(cli, source, target):
    Image.fromarray(noise((12, 12, 3))).save(f"in.{source}", dpi=(300, 600))
    cli(f"run in.{source} --pool max,size=2x3 --flip diagonal -o out.{target}")
    assert Image.open(f"out.{target}").info["dpi"] == pytest.approx((200, 150), abs=0.1)


@pytest.mark.parametrize("source", ["png", "tif", "gif", "bmp"])
@pytest.mark.parametrize("target", ["png", "tif", "gif", "bmp"])
def test_a_label_mask_stays_one(cli, source, target):
    labels = np.uint8([[5, 5, 2, 7], [5, 1, 7, 2], [0, 0, 9, 9], [3, 3, 9, 1]])
    mask, palette = Image.fromarray(labels), noise((10, 3))
    palette[7] = palette[2]  # Two labels of one colour must stay apart.
    mask.putpalette(palette.tobytes())
    mask.save(f"in.{source}", optimize=False)
    cli(f"run in.{source} --pool mode --flip vertical -o out.{target}")
    result = Image.open(f"out.{target}")
    assert (result.mode, np.asarray(result).tolist()) == ("P", [[0, 9], [5, 2]])
    assert result.getpalette()[:30] == palette.ravel().tolist()
    assert "palette expanded" in cli(f"pool in.{source} -o colours.png").out
    assert_same(read_png("colours.png"), palette[labels].reshape(2, 2, 2, 2, 3).max(axis=(1, 3)))


@pytest.mark.parametrize("suffix", ["webp", "avif", "bmp"])
def test_grey_with_alpha_is_noted_as_rgb(cli, suffix):
    samples = noise((5, 7, 2))
    write_png("in.png", samples)
    assert "grey written as RGB" in cli(f"flip in.png -o out.{suffix}").out
    assert_same(samples_of(f"out.{suffix}"), samples[:, ::-1, [0, 0, 0, 1]])


@pytest.mark.parametrize(("suffix", "kept"), [("png", True), ("webp", False), ("avif", False)])
def test_a_grey_profile_never_describes_rgb(cli, suffix, kept):
    grey_profile = PROFILE[:16] + b"GRAY" + PROFILE[20:]
    Image.fromarray(noise((5, 7, 2))).save("in.png", icc_profile=grey_profile)
    cli(f"flip in.png -o out.{suffix}")
    assert bool(Image.open(f"out.{suffix}").info.get("icc_profile")) == kept


@pytest.mark.parametrize("source", ["gif", "png", "webp"])
@pytest.mark.parametrize("target", ["gif", "png", "webp", "avif"])
def test_animations_keep_frames_and_timing(cli, source, target):
    first, *rest = (Image.fromarray(frame) for frame in noise((3, 8, 10, 3)))
    first.save(
        f"in.{source}",
        save_all=True,
        append_images=rest,
        duration=[40, 250, 70],
        lossless=True,
        loop=0,
    )
    cli(f"flip in.{source} -o out.{target}")
    (before, _), (after, durations) = frames_of(f"in.{source}"), frames_of(f"out.{target}")
    assert durations == [40, 250, 70]
    np.testing.assert_allclose(after, before[:, :, ::-1].astype(int), atol=3 * (target == "avif"))
    assert_same(samples_of(f"in.{source}", frame=2)[:, :, :3], before[2])
    assert "--frame" in cli.refuses(f"flip in.{source} -o out.jpg")
    assert "0 to 2" in cli.refuses(f"flip in.{source} --frame 3")


def test_a_moving_transparent_gif_leaves_no_trail(cli):
    frames = np.zeros((3, 4, 6, 4), np.uint8)
    for number, frame in enumerate(frames):
        frame[number, number] = 200, 9, number, 255
    np.save("in.npy", frames)
    cli("flip in.npy -o out.gif")
    result = samples_of("out.gif")
    assert_same(result * (result[..., 3:] > 0), frames[:, :, ::-1])


@pytest.mark.parametrize("quality", [None, 90, 89])
@pytest.mark.parametrize("gray", ["", "--gray"])
def test_jpeg_in_bands_equals_jpeg_in_one_piece(cli, monkeypatch, quality, gray):
    monkeypatch.setattr(jpeg, "_BAND_PIXELS", 1)
    for suffix in "jpg", "npy":
        cli(
            f"flip {gray} -o out.{suffix}" + f" --quality {quality}" * bool(quality),
            SAMPLES / "harbour.png",
        )
    sampling = "4:2:0" if quality == 89 and not gray else "4:4:4"
    Image.fromarray(np.load("out.npy")).save(
        "whole.jpg", quality=quality or 95, subsampling=sampling
    )
    assert_same(samples_of("out.jpg"), np.asarray(Image.open("whole.jpg")))


def test_cut_and_damaged_jpegs_are_refused(cli):
    Image.fromarray(noise((64, 64, 3))).save("in.jpg")
    data = Path("in.jpg").read_bytes()
    gaps = [data[:1500] + data[1700:]] if decoding.simplejpeg else []  # Only that decoder sees one.
    for broken in data[:-400], data[:100], *gaps:
        Path("bad.jpg").write_bytes(broken)
        assert "bad.jpg: corrupt JPEG" in cli.refuses("flip bad.jpg")


def test_mpo_and_cmyk_jpegs():
    main, other = (Image.new("RGB", (8, 8), colour) for colour in ((200, 60, 30), "blue"))
    main.save("in.mpo", save_all=True, append_images=[other])
    main.convert("CMYK").save("cmyk.jpg")
    for name in "in.mpo", "cmyk.jpg":
        np.testing.assert_allclose(samples_of(name), np.asarray(main, int), atol=3)


@pytest.mark.parametrize(
    "data",
    [
        b"P5 2 1 1023\n\0\5\3\xff",
        b"P2\n# note\n2 1\n1023\n5\n1023\n",
        b"P5\r\n2 1\r\n1023\r\n\0\5\3\xff",
    ],
)
def test_a_maxval_keeps_values_and_brightness(cli, data):
    Path("in.pgm").write_bytes(data)
    assert samples_of("in.pgm").tolist() == [[5, 1023]]
    assert "0..1023 scaled to 0..65535" in cli("flip in.pgm -o out.png").out
    assert read_png("out.png").tolist() == [[65535, 320]]
    assert cli("conv in.pgm --kernel 2 -o out.pgm --json").json["clipped"]["high"] == 1
    assert Path("out.pgm").read_bytes() == b"P5\n2 1\n1023\n\0\x0a\3\xff"


def test_other_netpbm_kinds(cli):
    Path("in.pbm").write_bytes(b"P1 3 1 1 0 0\n")
    cli("flip in.pbm -o out.pbm")
    assert np.asarray(Image.open("out.pbm")).tolist() == [[True, True, False]]
    assert "write PGM" in cli.refuses("pool in.pbm --method avg --size 2x1")
    Path("two.pgm").write_bytes(b"P5 2 1 255\nABP5 2 1 255\nCD")
    assert samples_of("two.pgm").ravel().tolist() == list(b"ABCD")
    floats = noise((3, 5), "f4")
    Image.fromarray(floats).save("in.pfm")
    cli("flip in.pfm -o out.pfm")
    assert_same(np.asarray(Image.open("out.pfm")), floats[:, ::-1])
    assert_same(samples_of("in.pfm"), floats)


def test_valid_but_unsupported_files_are_called_so(cli):
    Path("deep.avif").write_bytes(
        imagecodecs.avif_encode(noise((8, 8, 3), "u2") >> 6, bitspersample=10)
    )
    assert "unsupported 10-bit AVIF" in cli.refuses("flip deep.avif")
    Path("eps.png").write_bytes(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 4 4\n")
    assert "unsupported PostScript" in cli.refuses("flip eps.png")


def test_content_outranks_the_suffix(cli):
    Path("duck.png").rename("duck.jpg")
    assert cli("flip duck.jpg --json").json["output"] == "duck.flip.png"


def test_npy_layouts(cli):
    samples = noise((3, 7, 11), "int16")
    np.save("in.npy", np.asfortranarray(samples.astype(">i2")))
    assert "--layout" in cli.refuses("flip in.npy")
    cli("flip in.npy --layout chw -o out.npy")
    assert_same(np.load("out.npy"), samples[:, :, ::-1])
    cli("flip duck.png --layout chw -o duck.npy")
    assert np.load("duck.npy").shape == (3, 16, 16)
