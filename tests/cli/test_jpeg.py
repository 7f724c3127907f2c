"""JPEG files, against Pillow."""

import numpy as np
from PIL import Image, ImageOps


def picture(mode):
    """Smooth, with no symmetry, and of a size that is no multiple of a JPEG's blocks."""
    y, x = np.mgrid[:37, :53]
    return Image.fromarray(np.stack([4 * x, 6 * y, (x * y) // 8], axis=-1).astype(np.uint8)).convert(mode)


def assert_read_as_pillow_shows(krn, files):
    names = [f"image{index}" for index in range(len(files))]
    krn.write("all.krn", f"@kernel\ndef k({', '.join(names)}):\n    pass\n")
    operands = [f"{name}={file}" for name, file in zip(names, files)]
    krn("run", "all.krn", "--size=1", *operands, *(f"--save={name}={name}.npy" for name in names))
    for name, file in zip(names, files):
        got, wanted = krn.load(f"{name}.npy"), np.asarray(ImageOps.exif_transpose(Image.open(krn.folder / file)))
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), file
        # Pillow brings its own libjpeg, and two versions may round differently.
        assert np.abs(got.astype(int) - wanted).max() <= 1, file


def test_gray_colour_and_progressive(krn):
    kinds = {
        "gray.jpg": ("L", {}),
        "full.jpeg": ("RGB", {"subsampling": 0}),
        "HALVED.JPG": ("RGB", {"subsampling": 2}),
        "progressive.jpg": ("RGB", {"progressive": True}),
        "progressive_gray.jpg": ("L", {"progressive": True}),
    }
    for name, (mode, options) in kinds.items():
        picture(mode).save(krn.folder / name, **options)
    assert_read_as_pillow_shows(krn, list(kinds))


def test_a_photo_is_turned_upright(krn):
    files = []
    for orientation in range(10):
        for order in "<>":
            exif = Image.Exif()
            exif.endian = order
            exif[0x10F], exif[0x112] = "a maker", orientation
            files.append(f"{orientation}_{len(files)}.jpg")
            picture("RGB" if order == "<" else "L").save(krn.folder / files[-1], exif=exif)
    assert_read_as_pillow_shows(krn, files)


def test_a_float_type_scales_the_samples(krn):
    picture("L").save(krn.folder / "in.jpg")
    assert np.array_equal(krn.array("in.jpg:float32"), (krn.array("in.jpg") / 255).astype(np.float32))


def test_what_cannot_be_read_is_refused(krn):
    path = krn.folder / "in.jpg"
    for options in ({}, {"progressive": True}):
        picture("RGB").save(path, **options)
        whole = path.read_bytes()
        for damaged in (whole[:30], whole[:-100], whole[:-100] + whole[-2:]):
            path.write_bytes(damaged)
            assert krn.refusal("in.jpg").startswith("in.jpg: error: the JPEG is damaged")
    picture("CMYK").save(path)
    assert "CMYK" in krn.refusal("in.jpg")
    picture("RGB").save(path, "PNG")
    assert "this is not a JPEG file" in krn.refusal("in.jpg")
    path.write_bytes(b"")
    assert "this is not a JPEG file" in krn.refusal("in.jpg")
