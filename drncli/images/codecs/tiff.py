"""TIFF, through tifffile."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from drncli.files.finding import RAW_SUFFIXES
from drncli.images.codecs import nodata
from drncli.images.codecs.tiff_exif import attach_exif, read_exif
from drncli.images.formats import Format
from drncli.images.photo import Metadata, Photo, Storage, Unusable, check_single, check_size, rescaled

_XMP, _IPTC, _ICC, _LAYERS, _DNG_VERSION = 700, 33723, 34675, 37724, 50706
_GEOTIFF = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113)
_CHANNELS = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_PREDICTED = (COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.ZSTD)
_KEPT = (COMPRESSION.NONE, COMPRESSION.PACKBITS, *_PREDICTED)
_MAKERS_RAW_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)


def holds_raw(path: Path) -> bool:
    """Whether a file with TIFF's structure holds sensor data. Its first page is then only a preview."""
    with suppress(Exception), tifffile.TiffFile(path) as file:  # `read` names what is wrong with it.
        first = file.pages.first
        looks_raw = path.suffix.lower() in RAW_SUFFIXES or (first.is_reduced and "SubIFDs" in first.tags)
        if _DNG_VERSION in first.tags or (looks_raw and "Make" in first.tags):  # even if the rest is cut off
            return True
        return any(
            page.keyframe.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
            or page.keyframe.compression in _MAKERS_RAW_COMPRESSIONS
            for page in (first, *(first.pages or ()))
        )
    return False


def read(path: Path) -> Photo:
    with tifffile.TiffFile(path) as file:
        whole = [page for each in file.pages if not (page := each.aspage()).is_reduced]
        pages = [page for page in whole if not page.is_mask] or [file.pages.first]
        page = pages[0]
        check_size(page.imagewidth, page.imagelength)
        stacked = (file.imagej_metadata or {}).get("images", 1)  # ImageJ may list only a stack's first.
        check_single(max(stacked, len(pages) * page.imagedepth), "pages")
        geotiff = tuple((t.code, t.dtype, t.count, _geo_value(file, t)) for t in page.tags if t.code in _GEOTIFF)
        ends = (start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > file.filehandle.size:
            raise Unusable("truncated TIFF: the data ends before the image does")
        pixels, alpha, mask, blank = _samples(page)
        for each in whole:
            if each.is_mask and each.shape == pixels.shape[:2]:
                mask = (each.asarray() > 0) & (True if mask is None else mask)
        mask_page = mask is not None and (blank is None or any(each.is_mask for each in whole))
        if mask is not None and blank is None:
            geotiff = tuple(tag for tag in geotiff if tag[0] != nodata.GDAL_NODATA)
        scale = {2: 1, 3: 2.54}.get(page.resolutionunit, 0) if "XResolution" in page.tags else 0
        across, down = (value * scale for value in page.resolution)
        xmp, iptc, profile = (_bytes_of(file, page.tags.get(code)) for code in (_XMP, _IPTC, _ICC))
    extra_sample = int(page.extrasamples[0]) if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    if alpha is not None and extra_sample == EXTRASAMPLE.ASSOCALPHA:
        white = np.iinfo(pixels.dtype).max
        pixels = np.minimum(pixels * (white / np.maximum(alpha, 1))[..., None] + 0.5, white).astype(pixels.dtype)
    metadata = Metadata(
        read_exif(path), xmp, iptc=iptc, geotiff=geotiff, icc=profile, dpi=(across, down) if across * down else None
    )
    compression = page.compression if page.compression in _KEPT else COMPRESSION.ADOBE_DEFLATE
    storage = Storage(
        compression=compression,
        planar=page.planarconfig == 2,
        extra_sample=extra_sample,
        nodata=blank,
        mask_page=mask_page,
    )
    notes = ("its Photoshop layers are merged in the result",) if _LAYERS in page.tags else ()
    return Photo(pixels, Format.TIFF, alpha, metadata, storage, notes, mask=mask)


def _bytes_of(file: tifffile.TiffFile, tag: tifffile.TiffTag | None) -> bytes | None:
    if tag is None:
        return None
    file.filehandle.seek(tag.valueoffset)
    return file.filehandle.read(tag.valuebytecount)


def _geo_value(file: tifffile.TiffFile, tag: tifffile.TiffTag) -> object:
    return _bytes_of(file, tag) if tag.dtype == tifffile.DATATYPE.ASCII else tuple(np.ravel(tag.value).tolist())


def _samples(
    page: tifffile.TiffPage,
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None, tuple[int, ...] | None]:
    """Colour, alpha, where there is data, and the no-data value if it still holds for the colour as returned."""
    photometric = PHOTOMETRIC(page.photometric)
    if page.sampleformat != 1 or page.bitspersample > 16:
        raise Unusable(f"its samples are {page.dtype}: drn reads TIFF of unsigned integers up to 16 bits")
    jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    if photometric not in _CHANNELS or (photometric == PHOTOMETRIC.YCBCR and not jpeg):
        raise Unusable(f"its colours are {photometric.name}: drn reads grey, RGB, palette and CMYK TIFF")
    channels = _CHANNELS[photometric]
    if page.samplesperpixel > channels + 1:
        raise Unusable(f"it has {page.samplesperpixel} channels, and drn keeps only colour and one alpha")
    stored = page.asarray().reshape(page.shaped)[:, 0]
    samples = np.moveaxis(stored[..., 0], 0, 2) if len(stored) > 1 else stored[0]
    gdal = [str(page.tags.valueof(code, "")) for code in (nodata.GDAL_NODATA, nodata.GDAL_METADATA)]
    blank = nodata.declared(gdal[0], gdal[1], channels, page.bitspersample)
    mask = None if blank is None else nodata.has_data(samples[..., :channels], blank)
    if photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE) or page.bitspersample not in (8, 16):
        blank = None
    if photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = (page.colormap.T >> 8).astype(np.uint8)[samples[..., 0].astype(np.intp)]
        samples, channels = np.dstack([colours, samples[..., 1:].astype(np.uint8)]), 3
    elif page.bitspersample < 8:
        samples = rescaled(samples, page.bitspersample, 8).astype(np.uint8)
    elif page.bitspersample not in (8, 16):
        samples = rescaled(samples, page.bitspersample, 16)
    pixels = ~samples[..., :1] if photometric == PHOTOMETRIC.MINISWHITE else samples[..., :channels]
    return pixels, samples[..., channels] if samples.shape[2] > channels else None, mask, blank


def write(photo: Photo, path: Path) -> None:
    metadata, storage = photo.metadata, photo.storage
    pixels, channels = photo.pixels, photo.pixels.shape[2]
    options: dict[str, Any] = {}
    if photo.alpha is not None:
        options["extrasamples"] = [storage.extra_sample]
        if storage.extra_sample == EXTRASAMPLE.ASSOCALPHA:
            pixels = (pixels * (photo.alpha / np.iinfo(pixels.dtype).max)[..., None] + 0.5).astype(pixels.dtype)
    if storage.nodata:
        pixels = nodata.marked(pixels, photo.mask, storage.nodata)
    samples = replace(photo, pixels=pixels).interleaved()
    if samples.ndim == 3:
        options["planarconfig"] = "separate" if storage.planar else "contig"
        samples = np.moveaxis(samples, 2, 0) if storage.planar else samples
    if metadata.dpi:
        options |= {"resolution": metadata.dpi, "resolutionunit": "inch"}
    blocks = ((_XMP, 1, metadata.xmp), (_IPTC, 7, metadata.iptc), (_ICC, 7, metadata.icc))
    tifffile.imwrite(
        path,
        samples,
        photometric={1: "minisblack", 3: "rgb", 4: "separated"}[channels],
        compression=storage.compression,
        predictor=storage.compression in _PREDICTED,
        extratags=[(code, kind, len(block), block, True) for code, kind, block in blocks if block]
        + [(*tag, True) for tag in metadata.geotiff],
        byteorder=">" if metadata.exif and metadata.exif.startswith(b"MM") else "<",
        bigtiff=False,
        metadata=None,
        software=False,
        **options,
    )
    if storage.mask_page:
        tifffile.imwrite(
            path, photo.mask, append=True, photometric="mask", subfiletype=4, compression="zlib", metadata=None
        )
    if metadata.exif:
        attach_exif(path, metadata.exif)
