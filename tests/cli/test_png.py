"""PNG files, in and out. Pillow is the other party, except where it cannot write the form."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from harness import assert_identical

SHAPES = [(5, 7), (5, 7, 2), (5, 7, 3), (5, 7, 4)]
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def sample(shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def encode(pixels, *, interlaced=False, extra=b"", size=None):
    color_type = [0, 4, 2, 6][np.atleast_3d(pixels).shape[2] - 1]
    header = struct.pack(">IIBBBBB", *(size or pixels.shape[1::-1]), 8 * pixels.itemsize, color_type, 0, 0, interlaced)
    passes = [pixels[y::down, x::across] for y, x, down, across in ADAM7] if interlaced else [pixels]
    rows = b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for part in passes for row in part)
    chunks = [chunk(b"IHDR", header), extra, chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def read(krn, content, suffix=""):
    (krn.folder / "in.png").write_bytes(content)
    return krn.array(f"in.png{suffix}")


def written(krn, array):
    krn.ignore(krn.spell("a", array).removeprefix("a="), "--save=a=out.png")
    with Image.open(krn.folder / "out.png") as image:
        return np.array(image)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_eight_bits(krn, shape):
    pixels = sample(shape)
    Image.fromarray(pixels).save(krn.folder / "in.png")
    assert_identical(krn.array("in.png"), pixels)
    assert_identical(written(krn, pixels), pixels)
    assert_identical(written(krn, np.asfortranarray(pixels)), pixels)


@pytest.mark.parametrize("suffix", ["", ":float32"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sixteen_bits_survive_a_round_trip(krn, shape, suffix):
    pixels = sample(shape, np.uint16)
    assert_identical(read(krn, encode(pixels)), pixels)
    krn.ignore(f"in.png{suffix}", "--save=a=out.png")
    assert_identical(krn.array("out.png"), pixels)


@pytest.mark.parametrize(("mode", "options"), [("RGB", {}), ("RGB", {"bits": 2}), ("RGBA", {"transparency": 1})])
def test_palette(krn, mode, options):
    Image.fromarray(sample((5, 7, 3))).quantize(4).save(krn.folder / "in.png", **options)
    with Image.open(krn.folder / "in.png") as image:
        assert image.mode == "P"
        assert_identical(krn.array("in.png"), np.array(image.convert(mode)))


def test_one_bit(krn):
    bits = sample((5, 11)) > 127
    Image.fromarray(bits).save(krn.folder / "in.png")
    assert_identical(krn.array("in.png"), bits * np.uint8(255))


def test_interlaced(krn):
    pixels = sample((11, 13, 3))
    assert_identical(read(krn, encode(pixels, interlaced=True)), pixels)


@pytest.mark.parametrize(
    "extra",
    [chunk(b"gAMA", struct.pack(">I", 100000)), chunk(b"tRNS", bytes(6)), chunk(b"tEXt", b"a\0b")[:-1] + b"?"],
    ids=["gamma", "colour key", "damaged comment"],
)
def test_other_chunks_leave_the_samples_alone(krn, extra):
    pixels = sample((5, 7, 3))
    assert_identical(read(krn, encode(pixels, extra=extra)), pixels)
    assert krn.ignore("in.png").stderr == ""


def test_a_blank_image_is_not_taken_for_damage(krn):
    assert_identical(read(krn, encode(np.zeros((4000, 4000), np.uint8))), np.zeros((4000, 4000), np.uint8))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_floats_are_scaled_and_integers_are_not(krn, dtype):
    pixels = sample((5, 7, 3), dtype)
    assert_identical(read(krn, encode(pixels), ":float32"), (pixels / np.iinfo(dtype).max).astype(np.float32))
    assert_identical(read(krn, encode(pixels), ":int32"), pixels.astype(np.int32))


@pytest.mark.parametrize(
    ("array", "wanted"),
    [
        (np.array([[-1, 0, 0.2, 0.999, 1, 7, np.inf, np.nan]], np.float32), [0, 0, 51, 255, 255, 255, 255, 0]),
        (np.array([[-1, 0, 100, 256]], np.int32), [0, 0, 100, 255]),
        (np.array([[True, False]]), [255, 0]),
        (np.array([[[1], [65535]]], np.uint16), [1, 65535]),
    ],
)
def test_saving_scales_and_clamps(krn, array, wanted):
    assert written(krn, array).tolist() == [wanted]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("zeros:4", "not (4,)"),
        ("zeros:4x4x5", "not (4, 4, 5)"),
        ("zeros:0x4", "not (0, 4)"),
        ("zeros:4x4:complex64", "complex numbers"),
        ("xoroshiro:4:1", "records"),
    ],
)
def test_arrays_that_are_no_image(krn, value, message):
    assert message in krn.ignore(value, "--save=a=out.png", status=1).stderr
    assert not (krn.folder / "out.png").exists()


PIXELS = sample((20, 20, 3))
GOOD = encode(PIXELS)
DAMAGE = {
    "empty": (b"", "not a PNG"),
    "jpeg": (b"\xff\xd8\xff\xe0" + bytes(20), "not a PNG"),
    "line ends": (GOOD.replace(b"\r\n", b"\n"), "not a PNG"),
    "short header": (GOOD[:20], "cut short"),
    "short data": (GOOD[:500], "cut short"),
    "no end": (GOOD[:-12], "cut short"),
    "flipped": (GOOD[:500] + bytes([GOOD[500] ^ 1]) + GOOD[501:], "damaged"),
    "no width": (encode(PIXELS, size=(0, 20)), "IHDR"),
    "missing rows": (encode(PIXELS, size=(20, 21)), "damaged"),
    "vast": (encode(PIXELS, size=(2**31 - 1, 2**31 - 1)), "too short for"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage(krn, kind):
    content, message = DAMAGE[kind]
    (krn.folder / "bad.png").write_bytes(content)
    refusal = krn.refusal("bad.png")
    assert refusal.startswith("bad.png: error: ")
    assert message in refusal
