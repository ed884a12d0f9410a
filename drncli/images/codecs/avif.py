"""AVIF. Pillow holds 8 bits, so deeper files are decoded by imagecodecs and encoded by OpenCV."""

import re
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from drncli.images import icc
from drncli.images.codecs import pillow
from drncli.images.formats import Format
from drncli.images.photo import Photo, Storage, Unusable, check_single, check_size, rescaled, split_alpha

_QUALITY, _SPEED = 90, 8
_IDENTITY_MATRIX = b"\0\0"  # RGB stored as it is, which is what lossless encoders do


def read(path: Path) -> Photo:
    data = path.read_bytes()
    boxes = data[: data.find(b"mdat")]
    if extent := re.search(rb"ispe\0{4}(.{4})(.{4})", boxes, re.DOTALL):
        check_size(int.from_bytes(extent[1]), int.from_bytes(extent[2]))
    with AvifImageFile(path) as image:
        check_size(*image.size)
        check_single(image.n_frames, "frames")
        metadata = pillow.metadata_of(image.info)
    codes = re.search(rb"colrnclx(..)(..)(..)", boxes, re.DOTALL)
    pixels, alpha = split_alpha(imagecodecs.avif_decode(data))
    if codes:  # AVIF encoders here cannot write these codes, so they become a profile.
        implied = icc.from_cicp(int.from_bytes(codes[1]), int.from_bytes(codes[2]), pixels.shape[2] == 1)
        metadata = replace(metadata, icc=metadata.icc or implied)
    bits = None
    if pixels.dtype == np.uint16:
        bits = 12 if boxes[boxes.index(b"av1C") + 6] & 0x20 else 10
        pixels, alpha = rescaled(pixels, bits, 16), None if alpha is None else rescaled(alpha, bits, 16)
    lossless = bool(codes and codes[3] == _IDENTITY_MATRIX)
    return Photo(pixels, Format.AVIF, alpha, metadata, Storage(_QUALITY, lossless, bits=bits))


def write(photo: Photo, path: Path) -> None:
    storage, metadata = photo.storage, photo.metadata
    if photo.pixels.dtype == np.uint8 and not storage.lossless:
        options = pillow.save_options(metadata)
        pillow.to_pillow(photo).save(
            path, "AVIF", quality=storage.quality, speed=_SPEED, subsampling="4:4:4", **options
        )
        return
    bits = 8 if photo.pixels.dtype == np.uint8 else storage.bits or 10
    colour = photo.pixels.repeat(3, 2) if photo.pixels.shape[2] == 1 and photo.alpha is not None else photo.pixels
    samples = replace(photo, pixels=colour[..., ::-1]).interleaved()
    blocks = {
        cv2.IMAGE_METADATA_EXIF: metadata.exif,
        cv2.IMAGE_METADATA_XMP: metadata.xmp,
        cv2.IMAGE_METADATA_ICCP: metadata.icc,
    }
    quality = 100 if storage.lossless else storage.quality  # OpenCV is lossless at 100.
    try:
        done, encoded = cv2.imencodeWithMetadata(
            ".avif",
            samples if bits == 8 else rescaled(samples, 16, bits),
            [kind for kind, block in blocks.items() if block],
            [np.frombuffer(block, np.uint8) for block in blocks.values() if block],
            [cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, quality, cv2.IMWRITE_AVIF_SPEED, _SPEED],
        )
    except cv2.error:
        done = False
    if not done:
        raise Unusable("this build of OpenCV cannot write deep or lossless AVIF: pick --format png or tiff")
    path.write_bytes(encoded.tobytes())
