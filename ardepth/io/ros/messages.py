"""Converts sensor_msgs' images, clouds and calibrations into arrays and cameras."""

import dataclasses
import re
import struct
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from ardepth.io.calibration import make_camera
from ardepth.io.lenses import LensModel, make_lens
from ardepth.io.pcd import Cloud
from ardepth.problem.camera import Camera
from ardepth.runtime.extras import require
from ardepth.runtime.files import Unusable, check_size

_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))
_YUV = {"yuv422": "UYVY", "uyvy": "UYVY", "yuv422_yuy2": "YUY2", "yuyv": "YUY2"}
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth's: a format, and a and b of a/(code − b)


def encoding(message: Any) -> str:
    """An image's encoding, in lower case. A compressed image may state it before a semicolon."""
    if hasattr(message, "encoding"):
        return message.encoding.lower()
    if ";" in message.format:
        return message.format.partition(";")[0].strip().lower()
    deep = bytes(message.data[:4]) == b"\x89PNG" and bytes(message.data[24:26]) == b"\x10\0"
    return "mono16" if deep else "rgb8"


def read_depth(message: Any) -> np.ndarray:
    """Decodes a depth image into integers or floats, as its encoding says."""
    if hasattr(message, "encoding"):
        return _samples(message, "f4" if encoding(message) == "32fc1" else "u2", 1)[..., 0]
    data = message.data.tobytes()
    if "rvl" in message.format or "jp" in message.format:
        raise Unusable(f"is compressed as '{message.format}': record depth raw or as PNG")
    with Image.open(BytesIO(data[max(data.find(b"\x89PNG", 0, 20), 0) :])) as picture:
        codes = np.asarray(picture)
    if encoding(message) != "32fc1":
        return codes
    if "compressedDepth" not in message.format:
        raise Unusable(f"'{message.format}' cannot hold floats: record it raw or compressedDepth")
    _, a, b = _DEPTH_HEADER.unpack_from(data)
    return np.divide(a, codes - np.float32(b), out=np.zeros(codes.shape, "f4"), where=codes > 0)


def read_colour(message: Any) -> np.ndarray:
    """Decodes a photo into (H, W, 3) uint8 RGB."""
    name = encoding(message)
    if not hasattr(message, "encoding"):
        with Image.open(BytesIO(message.data.tobytes())) as picture:
            grey = picture.mode[0] in "LI"
            pixels = np.atleast_3d(np.asarray(picture if grey else picture.convert("RGB")))
        name = name if grey else "rgb8"
    elif (
        re.fullmatch(r"((rgb|bgr)a?|mono|bayer_[rgb]{4})(8|16)|(8|16)uc[134]", name) or name in _YUV
    ):
        channels = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}.get(name.rstrip("168"), 1)
        channels = 2 if name in _YUV else int(name[-1]) if "uc" in name else channels
        pixels = _samples(message, "u2" if "16" in name else "u1", channels)
    else:
        raise Unusable(f"its encoding, {name}, is not RGB, BGR, grey, Bayer or YUV 4:2:2")
    if pixels.dtype != np.uint8:  # of 10 to 16 bits
        pixels = (pixels * np.float32(255 / (pixels.max() or 1))).astype(np.uint8)
    if name in _YUV or name.startswith("bayer"):
        cv2 = require("cv2", "ros")
        code = f"YUV2RGB_{_YUV[name]}" if name in _YUV else f"Bayer{name[6:10].upper()}2RGB"
        return cv2.cvtColor(np.ascontiguousarray(pixels), getattr(cv2, f"COLOR_{code}"))
    order = [0, 0, 0] if pixels.shape[2] == 1 else [0, 1, 2] if name[:3] == "rgb" else [2, 1, 0]
    return np.ascontiguousarray(pixels[..., order])


def read_points(message: Any) -> Cloud:
    """Decodes a PointCloud2 message."""
    order = ">" if message.is_bigendian else "<"
    fields = {
        field.name: (order + _FIELD_TYPES[field.datatype], field.offset)
        for field in message.fields
        if field.name in ("x", "y", "z", "rgb", "rgba")
    }
    names, (formats, offsets) = [*fields], zip(*fields.values(), strict=True)
    layout = {"names": names, "formats": formats, "offsets": offsets}
    record = np.dtype(layout | {"itemsize": message.point_step})  # type: ignore[call-overload]
    return Cloud.of_records(_rows(message, record, message.row_step))


def read_camera(info: Any, rectified: bool, lens: LensModel = "auto") -> Camera | None:
    """A CameraInfo's camera for the raw or the `rectified` image; None if it is uncalibrated."""
    k, d, p = (np.array(getattr(info, name, getattr(info, name.upper(), ()))) for name in "kdp")
    if rectified and p.any():
        k = p.reshape(3, 4)[:, :3].ravel()
    if not k[0]:
        return None
    matrix, shape, roi = make_camera(k).matrix, (info.height, info.width), info.roi
    if roi.width and roi.height:
        matrix[:2, 2] -= roi.x_offset, roi.y_offset
        shape = roi.height, roi.width
    camera = Camera(matrix, shape if all(shape) else None)
    model = info.distortion_model if lens in ("auto", "rectified") else lens
    return camera if rectified else dataclasses.replace(camera, lens=make_lens(d, model))


def motion(transform: Any) -> tuple[float, ...]:
    """A Transform's tx, ty, tz, qx, qy, qz and qw."""
    t, q = transform.translation, transform.rotation
    return t.x, t.y, t.z, q.x, q.y, q.z, q.w


def stamp(message: Any) -> int:
    """When a message was measured, in nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def frame_of(message: Any) -> str:
    return message.header.frame_id.lstrip("/")


def _samples(message: Any, kind: str, channels: int) -> np.ndarray:
    pixel = np.dtype(((">" if message.is_bigendian else "<") + kind, (channels,)))
    return _rows(message, pixel, message.step).astype(kind, copy=False)


def _rows(message: Any, item: np.dtype, step: int) -> np.ndarray:
    """The (height, width) items of a message whose rows start `step` bytes apart."""
    check_size(shape := (message.height, message.width))
    step = max(step, message.width * item.itemsize)  # some drivers leave it at 0
    if len(message.data) < (shape[0] - 1) * step + shape[1] * item.itemsize:
        raise Unusable(f"has {len(message.data)} bytes, too few for its size {shape[1]}×{shape[0]}")
    return np.ndarray(shape, item, message.data, strides=(step, item.itemsize))
