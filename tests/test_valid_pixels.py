"""Which pixels hold a picture, and whether its edges meet."""

import numpy as np
import pytest
import tifffile
from scenes import save

from drncli.images.formats import Format
from drncli.images.reading import read_photo
from drncli.images.writing import Encoding, write_photo

INSIDE = np.tri(120, 160, 30, bool)


def write_nodata(path, pixels, value, **options):
    pixels = np.where(INSIDE[..., None], pixels.clip(1, 254), value).astype(pixels.dtype)
    tifffile.imwrite(path, pixels, extratags=[(42113, 2, 0, str(value))], **options)


def write_masked(path, pixels, **options):
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, metadata=None, **options)
        file.write(INSIDE, photometric="mask", subfiletype=4, metadata=None)
        file.write(INSIDE[::2, ::2], photometric="mask", subfiletype=5, metadata=None)


def with_extra_sample(path, pixels, kind):
    tifffile.imwrite(path, np.dstack([pixels, INSIDE * np.uint8(9)]), photometric="rgb", extrasamples=[kind])


def write_palette(path, pixels):
    colours = np.tile(np.arange(256, dtype=np.uint16)[::-1] * 257, (3, 1))
    write_nodata(path, pixels[..., :1], 0, photometric="palette", colormap=colours)


def write_per_band(path, pixels):
    items = '<GDALMetadata><Item name="NODATA_VALUES">255 0 255</Item></GDALMetadata>'
    tifffile.imwrite(
        path, np.where(INSIDE[..., None], pixels, np.uint8([255, 0, 255])), extratags=[(42112, 2, 0, items)]
    )


COLLARS = {
    "alpha": lambda path, x: with_extra_sample(path, x, 2),
    "black": lambda path, x: write_nodata(path, x, 0),
    "white": lambda path, x: write_nodata(path, x, 255),
    "mask": lambda path, x: write_masked(path, x, extratags=[(315, 2, 0, "Surveyor")]),
    "palette": write_palette,
    "per band": write_per_band,
}


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("kind", COLLARS)
def test_a_collar_is_found_and_stays_whatever_the_pixels_become(tmp_path, hazy, kind, level):
    COLLARS[kind](path := tmp_path / "a.tif", hazy)
    photo = read_photo(path)
    np.testing.assert_array_equal(photo.valid(), INSIDE, strict=True)
    write_photo(photo.with_pixels(np.full_like(photo.pixels, level)), path)
    result = read_photo(path)
    np.testing.assert_array_equal(result.valid(), INSIDE)
    assert np.abs(result.pixels[INSIDE].astype(int) - level).max() <= 1


def test_every_pixel_is_valid_under_a_selection_or_an_unused_value(tmp_path, hazy):
    with_extra_sample(tmp_path / "a.tif", hazy, 0)
    for name, value in (("b", "0"), ("c", "nan"), ("d", "-9999")):
        tifffile.imwrite(tmp_path / f"{name}.tif", hazy * np.uint8([0, 1, 1]), extratags=[(42113, 2, 0, value)])
    assert [read_photo(path).valid() for path in tmp_path.iterdir()] == [None] * 4


def test_a_mask_turns_with_its_pixels(tmp_path, hazy):
    write_masked(tmp_path / "a.tif", hazy, extratags=[(274, 3, 1, 6)])
    np.testing.assert_array_equal(read_photo(tmp_path / "a.tif").valid(), np.rot90(INSIDE, -1))


SPHERE = 'p:ProjectionType="equirectangular" '
AREA = SPHERE + 'p:FullPanoWidthPixels="{}" p:CroppedAreaImageWidthPixels="{}" p:CroppedAreaImageHeightPixels="{}">'


@pytest.mark.parametrize(
    ("properties", "height", "wraps"),
    [
        (SPHERE + ">", 80, True),
        ("><p:ProjectionType>equirectangular</p:ProjectionType>", 80, True),
        (AREA.format(8000, 8000, 2000), 40, True),
        (AREA.format(8000, 4000, 2000), 80, False),
        (AREA.format(8000, 8000, 4000), 120, False),
        (SPHERE + ">", 120, False),
        ('p:ProjectionType="cylindrical">', 80, False),
        (">", 80, False),
    ],
)
def test_only_a_full_panorama_wraps(tmp_path, hazy, properties, height, wraps):
    packet = f'<rdf:Description xmlns:p="http://ns.google.com/photos/1.0/panorama/" {properties}</rdf:Description>'
    assert read_photo(save(tmp_path / "a.jpg", hazy[:height], xmp=packet.encode())).wraps is wraps


@pytest.mark.parametrize("encoding", [Encoding(strip_metadata=True), Encoding(Format.PNG)])
def test_a_collar_outlives_its_no_data_tag(tmp_path, hazy, encoding):
    write_nodata(tmp_path / "a.tif", hazy, 0)
    write_photo(read_photo(tmp_path / "a.tif"), tmp_path / "b", encoding)
    np.testing.assert_array_equal(read_photo(tmp_path / "b").valid(), INSIDE)
