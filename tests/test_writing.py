"""A result is whole or is an error, and a photo that has not changed is copied."""

import subprocess
import sys
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import Base
from scenes import gap, save
from test_formats import PROFILE, XMP, camera_exif, deep, write_dng
from test_run_folder import files_limited_to

from drncli.errors import DrnError
from drncli.images.formats import Format
from drncli.images.photo import Metadata, Photo, Storage, split_alpha
from drncli.images.reading import read_photo
from drncli.images.writing import Encoding, write_photo

WRITTEN = [Format.JPEG, Format.PNG, Format.TIFF, Format.WEBP, Format.AVIF, Format.HEIC, Format.BMP]
EXIF = camera_exif().tobytes()[6:]


@pytest.mark.parametrize("missing", [1, 700])
@pytest.mark.parametrize("variant", ["plain", "exif", "copy"])
@pytest.mark.parametrize("kind", WRITTEN)
def test_a_short_last_write_is_an_error_and_the_old_result_stays(tmp_path, hazy, kind, variant, missing):
    photo = Photo(hazy, kind, metadata=Metadata(EXIF if variant == "exif" else None), storage=Storage(compression=1))
    write_photo(photo, whole := tmp_path / "whole")
    (target := tmp_path / "result").write_bytes(b"old")
    with files_limited_to(whole.stat().st_size - missing), pytest.raises(DrnError, match="result: cannot be written"):
        write_photo(read_photo(whole) if variant == "copy" else photo, target)
    assert target.read_bytes() == b"old"
    assert {*tmp_path.iterdir()} == {whole, target}


@pytest.mark.parametrize("kind", WRITTEN)
def test_an_unchanged_file_is_copied_unless_an_option_asks_for_a_change(drn, hazy, kind):
    source = Path(f"a{kind.suffixes[0]}")
    write_photo(Photo(hazy, kind, metadata=Metadata(EXIF), storage=Storage(quality=50)), source)
    source.write_bytes(content := source.read_bytes() + b"\0\0\0\x0cfreetail")

    def result(*options):
        drn("dehaze", source, "-o", "out", "--overwrite", "--strength", 0, *options)
        return ("out" / source).read_bytes()

    assert result() == result("--format", kind) == content
    assert (result("--quality", 80) == content) is (kind in (Format.PNG, Format.TIFF, Format.BMP))
    assert not any(word in result("--strip-metadata") for word in (b"Maker", b"tail"))
    result("--format", other := Format.BMP if kind is Format.PNG else Format.PNG)
    assert read_photo(Path(f"out/a.{other}")).format == other


def test_equal_pixels_are_no_change_and_one_level_is(tmp_path, hazy):
    photo = read_photo(source := save(tmp_path / "a.png", hazy))
    write_photo(photo.with_pixels(pixels := hazy.copy()), target := tmp_path / "b.png")
    assert target.read_bytes() == source.read_bytes()
    pixels[-1, -1, -1] ^= 1
    write_photo(photo.with_pixels(pixels), target)
    assert gap(read_photo(target).pixels, hazy) == 1


def test_an_unchanged_raw_file_is_still_developed(drn, hazy):
    write_dng("a.dng", hazy)
    drn("dehaze", "a.dng", "-o", "out", "--strength", 0)
    assert tifffile.imread("out/a.tif").shape == hazy.shape


def test_only_what_is_not_copied_has_notes(tmp_path, hazy):
    file = pillow_heif.from_pillow(Image.fromarray(hazy))
    file.add_from_pillow(Image.fromarray(hazy[::-1]))
    file.save(source := tmp_path / "a.heic", primary_index=1)
    photo = read_photo(source)
    assert gap(photo.pixels, hazy[::-1]) < gap(photo.pixels, hazy)
    assert write_photo(photo, tmp_path / "b") == ()
    assert write_photo(photo, tmp_path / "b", Encoding(quality=50)) == (
        "only the primary one of its 2 images is in the result",
    )


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(("bits", "lossless"), [(8, False), (8, True), (10, False), (12, True)])
def test_avif_of_any_depth_keeps_its_metadata_without_opencv(tmp_path, monkeypatch, hazy, bits, lossless, channels):
    monkeypatch.delattr(cv2, "imencodeWithMetadata", raising=False)
    stored = deep(hazy[:32, :48], channels) >> (16 - bits)
    widened = np.rint(stored * (65535 / (2**bits - 1))).astype(np.uint16)
    pixels, alpha = split_alpha(stored.astype(np.uint8) if bits == 8 else widened)
    metadata, storage = Metadata(EXIF, XMP % b"", icc=PROFILE), Storage(lossless=lossless, bits=bits)
    write_photo(Photo(pixels, Format.AVIF, alpha, metadata, storage), path := tmp_path / "a.avif")
    with Image.open(path) as image:
        assert (image.info["icc_profile"], image.info["xmp"], image.getexif()[Base.Make]) == (
            PROFILE,
            XMP % b"",
            "Maker",
        )
    decoded = np.atleast_3d(imagecodecs.avif_decode(path.read_bytes())).astype(int)
    assert np.abs(decoded - np.atleast_3d(stored)).mean() <= (0 if lossless else 2**bits / 100)


def test_a_codec_is_loaded_only_for_its_format(tmp_path, hazy):
    write_photo(Photo(hazy, Format.JPEG), path := tmp_path / "a.jpg")
    code = "import sys, drncli; drncli.Dehazer(device='cpu')(*sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, path, tmp_path / "b.jpg"], text=True).split()
    assert "simplejpeg" in loaded
    assert not {"tifffile", "imagecodecs", "pillow_heif", "rawpy", "torch"} & set(loaded)
