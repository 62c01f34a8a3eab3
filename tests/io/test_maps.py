import struct
import zlib

import numpy as np
import OpenEXR
import pytest
import tifffile
from matplotlib.image import imsave
from PIL import Image, ImageOps, PngImagePlugin

from ardepth.io.maps import quantise, read_map, write_map
from ardepth.io.pictures import read_oriented_photo, read_photo, turn

FLOATS = np.random.default_rng(0).uniform(0.5, 9, (6, 8)).astype(np.float32)
CODES = (FLOATS * 7000).astype(np.uint16)


def png(width, height, colour_type, rows=b""):
    """A 16-bit PNG, put together from the specification."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, 16, colour_type, 0, 0, 0)
    parts = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


def refusal(path):
    with pytest.raises(ValueError) as caught:
        read_map(path)
    message = str(caught.value)
    assert message.startswith(str(path)) and "\n" not in message
    return message


@pytest.mark.parametrize(
    "suffix", [".npy", ".NPY", ".npz", ".Tif", ".tiff", ".PFM", ".exr", ".PNG"]
)
def test_a_map_comes_back_exactly_and_a_cut_one_is_refused(tmp_path, suffix):
    path, values = tmp_path / f"map{suffix}", CODES if suffix == ".PNG" else FLOATS
    write_map(path, values[:, ::-1])
    assert [file.name for file in tmp_path.iterdir()] == [path.name]
    np.testing.assert_array_equal(read_map(path), values[:, ::-1], strict=True)
    whole = path.read_bytes()
    for length in (5, len(whole) // 2, len(whole) - 40):
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(path)
    path.write_bytes(b"")
    assert "empty" in refusal(path)


def test_written_files_follow_their_formats(tmp_path):
    write_map(tmp_path / "a.pfm", FLOATS)
    assert (tmp_path / "a.pfm").read_bytes() == b"Pf\n8 6\n-1.0\n" + FLOATS[::-1].tobytes()
    write_map(tmp_path / "a.tif", FLOATS)
    with Image.open(tmp_path / "a.tif") as image:
        np.testing.assert_array_equal(image, FLOATS)
    with pytest.raises(ValueError, match="a.png: a map of floats must be"):
        write_map(tmp_path / "a.png", FLOATS)


@pytest.mark.parametrize("shape", [(6, 8, 1), (1, 6, 8), (1, 1, 6, 8), (6, 8, 3), (1, 3, 6, 8)])
def test_singleton_axes_and_repeated_channels(tmp_path, shape):
    values = np.where(FLOATS > 8, np.nan, FLOATS)
    stored = np.broadcast_to(values if shape[-1] == 8 else values[..., None], shape)
    np.save(tmp_path / "a.npy", stored.astype(">f4"))
    np.testing.assert_array_equal(read_map(tmp_path / "a.npy"), values, strict=True)


def test_other_programs_files(tmp_path):
    triple = np.dstack(3 * [FLOATS])
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in np.dstack(3 * [CODES]))
    (tmp_path / "rgb16.png").write_bytes(png(8, 6, 2, rows))
    (tmp_path / "big.pfm").write_bytes(b"PF\n8 6\n1.0\n" + triple[::-1].astype(">f4").tobytes())
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in np.dstack([CODES, CODES | 1]))
    (tmp_path / "alpha16.png").write_bytes(png(8, 6, 4, rows))
    (tmp_path / "16.pgm").write_bytes(b"P5\n# mm\n8 6\n63000\n" + CODES.astype(">u2").tobytes())
    (tmp_path / "text16.pgm").write_text(f"P2 8 6 63000 {' '.join(map(str, CODES.flat))}")
    tifffile.imwrite(tmp_path / "lzw3.tif", triple, photometric="rgb", compression="lzw")
    Image.fromarray(CODES).save(tmp_path / "lzw16.tif", compression="tiff_lzw")
    Image.fromarray(FLOATS).save(tmp_path / "lzw.tif", compression="tiff_lzw")
    tifffile.imwrite(tmp_path / "double.tif", triple.astype(float), photometric="rgb")
    layers = {
        "lone": {"any": FLOATS},
        "rgb": {"RGB": triple},
        "z": {"RGB": 2 * triple, "Z": FLOATS},
        "normals": {"Depth.V": FLOATS} | {f"Normal.{axis}": -FLOATS for axis in "XYZ"},
        "layers": {"a.Depth.Z": FLOATS, "a.Denoising Depth.Z": -FLOATS, "a.Mist.Z": -FLOATS},
    }
    for name, channels in layers.items():
        OpenEXR.File({}, channels).write(str(tmp_path / f"{name}.exr"))
    tiles = OpenEXR.TileDescription()
    tiles.xSize = tiles.ySize = 4
    header = {"type": OpenEXR.tiledimage, "tiles": tiles}
    OpenEXR.File(header, {"Z": FLOATS}).write(str(tmp_path / "tiled.exr"))
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_map(path), CODES if "16" in path.name else FLOATS)


def test_a_renderers_exr(tmp_path, capfd):
    path, empty = tmp_path / "a.exr", FLOATS > 8
    for background in (np.float32(1e10), np.float16(65504)):
        depth = np.where(empty, background, FLOATS.astype(background.dtype))
        parts = {"colour": {"RGB": np.dstack(3 * [-FLOATS])}, "Depth": {"V": depth}}
        OpenEXR.File([OpenEXR.Part({}, part, name) for name, part in parts.items()]).write(
            str(path)
        )
        np.testing.assert_array_equal(read_map(path), np.where(empty, np.inf, depth))
    path.write_bytes(path.read_bytes()[:-9])
    assert "cut short" in refusal(path) and not capfd.readouterr().err
    for names in (["N.X", "N.Y", "N.Z"], ["left.Depth.Z", "right.Depth.Z"]):
        OpenEXR.File({}, dict.fromkeys(names, FLOATS)).write(str(path))
        assert "export depth alone" in refusal(path)


def test_moge_logarithmic_png(tmp_path):
    fields = PngImagePlugin.PngInfo()
    fields.add_text("near", "0.5")
    fields.add_text("far", "50")
    codes = np.array([[0, 1, 32768, 65534, 65535]], np.uint16)
    Image.fromarray(codes).save(tmp_path / "a.png", pnginfo=fields)
    np.testing.assert_allclose(read_map(tmp_path / "a.png"), [[np.nan, 0.5, 5, 50, np.inf]], 1e-4)


def test_grey_pictures_work_and_colour_maps_do_not(tmp_path):
    imsave(tmp_path / "grey.png", FLOATS, cmap="gray")
    assert np.corrcoef(read_map(tmp_path / "grey.png").ravel(), FLOATS.ravel())[0, 1] > 0.999
    imsave(tmp_path / "colour.png", FLOATS, cmap="turbo")
    with Image.open(tmp_path / "colour.png") as image:
        image.convert("RGB").quantize().save(tmp_path / "palette.png")
        image.convert("RGB").quantize().save(tmp_path / "palette.tif")
    for name in ("colour.png", "palette.png", "palette.tif"):
        assert "export the raw values" in refusal(tmp_path / name)


def test_archives_are_not_guessed_at(tmp_path):
    np.savez(tmp_path / "a.npz", first=FLOATS, second=CODES)
    assert "first, second" in refusal(tmp_path / "a.npz")
    np.testing.assert_array_equal(read_map(f"{tmp_path}/a.npz:second"), CODES)
    np.testing.assert_array_equal(read_map(tmp_path / "a.npz", usual="f.*"), FLOATS)


def test_pickles_and_wrong_shapes(tmp_path):
    np.save(tmp_path / "a.npy", {"depth": FLOATS})
    np.savez(tmp_path / "a.npz", depth={"depth": FLOATS})
    np.save(tmp_path / "stack.npy", np.ones((5, 6, 8)))
    assert "pickled" in refusal(tmp_path / "a.npy") and "pickled" in refusal(tmp_path / "a.npz")
    assert "(5, 6, 8)" in refusal(tmp_path / "stack.npy")
    assert "no such file" in refusal(tmp_path / "missing.npy")


@pytest.mark.parametrize("side", [9_000, 10_000, 60_000])
def test_a_huge_header_is_refused_before_its_data_is_missed(tmp_path, side):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (side, side)}
        np.lib.format.write_array_header_1_0(file, header)
    (tmp_path / "a.png").write_bytes(png(side, side, 0))
    (tmp_path / "a.pfm").write_text(f"Pf\n{side} {side}\n-1\n")
    tifffile.imwrite(tmp_path / "a.tif", FLOATS, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(side)
    write_map(tmp_path / "a.exr", FLOATS)
    windows = (struct.pack("<4i", 0, 0, *last) for last in ((7, 5), (side - 1, side - 1)))
    (tmp_path / "a.exr").write_bytes((tmp_path / "a.exr").read_bytes().replace(*windows))
    for path in tmp_path.iterdir():
        assert "limit of 80 million" in refusal(path)


def test_depths_that_do_not_fit_16_bits_become_holes():
    codes, lost = quantise(np.array([0, 1e-4, 1.2346, 65.534, 65.6, 70, 1e30], np.float32), 1000)
    assert codes.tolist() == [0, 0, 1235, 65534, 0, 0, 0] and lost == 4


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_photo_tagged_as_rotated(tmp_path, suffix):
    rgb = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[274] = 6
    Image.fromarray(rgb).save(path, exif=exif)
    with pytest.raises(ValueError, match="rotated: pass --exif"):
        read_photo(path)
    np.testing.assert_array_equal(read_photo(path, "ignore"), rgb)
    np.testing.assert_array_equal(read_photo(path, "apply"), np.rot90(rgb, -1))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_turning_equals_pillows(tmp_path, orientation):
    rgb, exif = np.uint8(np.dstack([FLOATS, 9 * FLOATS, CODES % 256])), Image.Exif()
    exif[274] = orientation
    for name in ("a.png", "a.tif"):
        Image.fromarray(rgb).save(tmp_path / name, exif=exif)
        stored, found = read_oriented_photo(tmp_path / name, "ignore")
        assert (stored == rgb).all() and found == orientation
    with Image.open(tmp_path / "a.png") as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(turn(rgb, orientation), upright)
    np.testing.assert_array_equal(turn(upright, orientation, back=True), rgb)


def test_a_16_bit_grey_photo_is_not_clipped(tmp_path):
    write_map(tmp_path / "a.png", CODES)
    np.testing.assert_allclose(
        read_photo(tmp_path / "a.png")[..., 1], CODES / CODES.max() * 255, atol=1
    )
