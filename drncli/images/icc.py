"""ICC profiles of the matrix-and-curves kind, which is what RGB working spaces use: read and made."""

import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from drncli.images.photo import Unusable

Curve = Callable[[np.ndarray], np.ndarray]
# Chromaticities x, y of red, green, blue and white.
Primaries = Sequence[float]

_D65 = (0.3127, 0.329)
SRGB_PRIMARIES = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *_D65)
ADOBE_PRIMARIES = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *_D65)
_CICP_PRIMARIES = {
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *_D65),
    11: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.314, 0.351),
    12: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *_D65),
}
_CICP_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_HDR_TRANSFERS = {16: "PQ (SMPTE ST 2084)", 18: "HLG (hybrid log-gamma)"}
_D50 = np.array([0.9642, 1, 0.8249])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


@dataclass(frozen=True)
class MatrixProfile:
    curves: Sequence[Curve]  # stored value to linear light, one a channel
    to_srgb: np.ndarray | None  # 3×3 in linear light; None for grey and for sRGB's own primaries


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    return np.where(values < 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(light: np.ndarray) -> np.ndarray:
    return np.where(light < 0.0031308, light * 12.92, 1.055 * light.clip(min=0) ** (1 / 2.4) - 0.055)


def refuse_hdr(transfer: int) -> None:
    """`transfer` is a code of ITU-T H.273."""
    if transfer in _HDR_TRANSFERS:
        raise Unusable(f"it is HDR, encoded as {_HDR_TRANSFERS[transfer]}, which drn does not handle: export it as SDR")


def channels_of(profile: bytes) -> int | None:
    return {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}.get(profile[16:20]) if profile[36:40] == b"acsp" else None


def parse(profile: bytes) -> MatrixProfile | None:
    """None if the profile works by look-up tables instead."""
    try:
        rows = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * int.from_bytes(profile[128:132])])
        tags = {name: profile[start : start + size] for name, start, size in rows}
        if b"cicp" in tags:
            refuse_hdr(tags[b"cicp"][9])
        if named := re.search(rb"(?<![A-Za-z])(PQ|HLG)(?![a-z])", tags.get(b"desc", b"").replace(b"\0", b"")):
            refuse_hdr(16 if named[1] == b"PQ" else 18)
        if b"kTRC" in tags:
            return MatrixProfile([_curve(tags[b"kTRC"])], None)
        if not all(colour + part in tags for colour in (b"r", b"g", b"b") for part in (b"XYZ", b"TRC")):
            return None
        to_xyz = np.stack([_fixed(tags[name][8:20]) for name in (b"rXYZ", b"gXYZ", b"bXYZ")], 1)
        to_srgb = np.linalg.solve(_to_xyz(SRGB_PRIMARIES), to_xyz)
        if not abs(np.linalg.det(to_srgb)) > 1e-3:
            raise ValueError("its primaries span no colours")
        to_srgb /= to_srgb.sum(1, keepdims=True)  # White stays white, whatever the profile's rounding.
        curves = [_curve(tags[name]) for name in (b"rTRC", b"gTRC", b"bTRC")]
        return MatrixProfile(curves, None if np.allclose(to_srgb, np.eye(3), atol=3e-3) else to_srgb)
    except (struct.error, ValueError, IndexError) as error:
        raise Unusable("its ICC profile is damaged") from error


def _fixed(data: bytes) -> np.ndarray:
    return np.frombuffer(data, ">i4") / 65536


def _curve(tag: bytes) -> Curve:
    if tag[:4] == b"curv":
        table = np.frombuffer(tag, ">u2", int.from_bytes(tag[8:12]), 12)
        if len(table) > 1:
            return lambda x: np.interp(x, np.linspace(0, 1, len(table)), table / 65535)
        return lambda x: x ** (table[0] / 256 if len(table) else 1)
    kind = int.from_bytes(tag[8:10])
    given = _fixed(tag[12 : 12 + 4 * (1, 3, 4, 5, 7)[kind]])
    gamma, a, b, c, d, e, f = np.append(given, (1, 1, 0, 0, 0, 0, 0)[len(given) :])
    if kind == 2:
        c, e = 0, c
    return lambda x: np.where(x >= d, (a * x + b).clip(min=0) ** gamma + e, c * x + f)


def _to_xyz(primaries: Primaries) -> np.ndarray:
    """Linear RGB to XYZ, adapted to the D50 white that profiles share."""
    x, y = np.reshape(primaries, (4, 2)).T
    xyz = np.stack([x / y, np.ones(4), (1 - x - y) / y])
    matrix = xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])
    return np.linalg.solve(_BRADFORD, (_BRADFORD @ _D50 / (_BRADFORD @ xyz[:, 3]))[:, None] * _BRADFORD) @ matrix


def make(name: str, primaries: Primaries | None, gamma: float | None) -> bytes:
    """A version 2 display profile. No primaries means grey, and no gamma means sRGB's curve."""

    def xyz(values: np.ndarray) -> bytes:
        return b"XYZ \0\0\0\0" + np.rint(values * 65536).astype(">i4").tobytes()

    table = srgb_to_linear(np.linspace(0, 1, 1024)) * 65535 if gamma is None else np.array([gamma * 256])
    curve = b"curv\0\0\0\0" + len(table).to_bytes(4) + np.rint(table).astype(">u2").tobytes()
    tags = {
        b"desc": b"desc\0\0\0\0" + (len(name) + 1).to_bytes(4) + name.encode() + bytes(79),
        b"cprt": b"text\0\0\0\0No copyright\0",
        b"wtpt": xyz(_D50),
    }
    if primaries is None:
        tags[b"kTRC"] = curve
    else:
        for colour, column in zip((b"r", b"g", b"b"), _to_xyz(primaries).T, strict=True):
            tags |= {colour + b"XYZ": xyz(column), colour + b"TRC": curve}
    start, index, body = 132 + 12 * len(tags), b"", b""
    for tag, content in tags.items():
        index += struct.pack(">4sII", tag, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    space = b"GRAY" if primaries is None else b"RGB "
    fields = (
        start + len(body),
        0x02100000,
        b"mntr",
        space,
        b"XYZ ",
        2000,
        1,
        1,
        b"acsp",
        xyz(_D50)[8:],
        len(tags),
    )
    return struct.pack(">I4xI4s4s4s3H6x4s28x12s48xI", *fields) + index + body


def from_cicp(primaries: int, transfer: int, grey: bool = False) -> bytes | None:
    """A profile for codes of ITU-T H.273, or None where they mean sRGB or close to it."""
    refuse_hdr(transfer)
    if primaries not in _CICP_PRIMARIES and transfer not in _CICP_GAMMAS:
        return None
    colours = None if grey else _CICP_PRIMARIES.get(primaries, SRGB_PRIMARIES)
    return make(f"CICP {primaries}/{transfer}", colours, _CICP_GAMMAS.get(transfer))
