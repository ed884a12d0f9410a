"""Metadata that stays true is kept, and the rest is named."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base
from scenes import save
from test_formats import PROFILE, XMP, camera_exif, chunk, png_with, write_dng, write_heic

from drncli.images import icc
from drncli.images.formats import Format
from drncli.images.reading import read_photo
from drncli.images.writing import Encoding, write_photo

IPTC = b"\x1c\x02\x19\0\x07harbour"
C2PA_BOX = b"\0\0\0\x1cuuid" + bytes.fromhex("d8fec3d61b0e483c92975828877ec481") + b"data"


def segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def resource(code, content):
    return struct.pack(">4sHHI", b"8BIM", code, 0, len(content)) + content + bytes(len(content) % 2)


def photoshop_segment(*resources):
    return segment(0xED, b"Photoshop 3.0\0" + b"".join(resources))


def rewritten(source, kind=None):
    """The path of a result with other pixels, and its notes as one text."""
    photo, target = read_photo(source), source.with_name(f"{source.name}.{kind}")
    return target, "\n".join(write_photo(photo.with_pixels(photo.pixels // 2), target, Encoding(kind)))


def appended(path, content):
    path.write_bytes(path.read_bytes() + content)


def test_photoshop_rights_travel_through_png_and_tiff_and_its_thumbnail_does_not(tmp_path, hazy):
    resources = {0x0404: IPTC, 0x040A: b"\1", 0x040B: b"https://example.org/terms"}
    extra = photoshop_segment(resource(0x040C, b"old picture"), *(resource(*each) for each in resources.items()))
    path = save(tmp_path / "a.jpg", hazy, extra=extra)
    for kind in (Format.JPEG, Format.PNG, Format.PNG, Format.TIFF, Format.TIFF, Format.JPEG):
        path, notes = rewritten(path, kind)
        assert not notes
    with Image.open(path) as image:
        assert image.info["photoshop"] == resources
    assert rewritten(path, Format.WEBP)[1] == "the result lacks its IPTC, Photoshop fields, which WEBP cannot hold"


def test_a_raw_file_keeps_its_xmp_and_iptc_but_not_its_develop_settings(drn, hazy):
    packet = XMP % b'xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" crs:Exposure2012="+1.00"'
    write_dng("a.dng", hazy, (700, 1, len(packet), packet), (33723, 7, len(IPTC), IPTC))
    assert "Camera Raw settings" in drn("dehaze", "a.dng", "-o", "out").err
    with tifffile.TiffFile("out/a.tif") as result:
        tags = result.pages.first.tags
        assert (b"keeper" in tags[700].value, b"crs:" in tags[700].value, tags[33723].value) == (True, False, IPTC)


@pytest.mark.parametrize("orientation", [1, 6])
def test_rpc_stays_true_and_statistics_of_the_old_pixels_go(tmp_path, hazy, orientation):
    items = '<GDALMetadata><Item name="SENSOR">x</Item>%s</GDALMetadata>'
    tags = [
        (274, 3, 1, orientation),
        (50844, 12, 92, rpc := tuple(np.linspace(0, 1, 92))),
        (42112, 2, 0, items % '<Item name="STATISTICS_MEAN" sample="0">9</Item>'),
    ]
    tifffile.imwrite(source := tmp_path / "a.tif", hazy, extratags=tags)
    path, notes = rewritten(source)
    with tifffile.TiffFile(path) as result:
        page = result.pages.first
        assert (tuple(page.tags[50844].value), page.tags[42112].value, notes) == (rpc, items % "", "")
        assert (page.shape, page.tags[274].value) == (hazy.shape, orientation)
    assert "georeferencing" in rewritten(source, Format.PNG)[1]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", [Format.TIFF, Format.AVIF, Format.HEIC, Format.WEBP, Format.PNG])
def test_exif_keeps_its_types(tmp_path, hazy, kind, order):
    rows = [struct.pack(order + "HHI4s", *row) for row in [(0x8830, 4, 1, b"\0\0\0\0"), (0x9101, 7, 4, b"\1\2\3\0")]]
    rows.append(struct.pack(order + "HHI4s", 0xEA1C, 7, 2, b"ab"))
    first = struct.pack(order + "HIH HHIH2x HHII I H", 42, 8, 2, 274, 3, 1, 1, 0x8769, 4, 1, 38, 0, len(rows))
    block = (b"II" if order == "<" else b"MM") + first + b"".join(rows) + bytes(4)
    path, _ = rewritten(save(tmp_path / "a.jpg", hazy, exif=b"Exif\0\0" + block), kind)
    assert b"".join(rows) in rewritten(path)[0].read_bytes()


def test_a_makers_note_that_cannot_be_moved_is_named(tmp_path, hazy):
    exif = camera_exif()
    exif[IFD.Exif] = {Base.MakerNote: b"with offsets into the block"}
    source = save(tmp_path / "a.jpg", hazy, exif=exif.tobytes())
    assert [("maker's note" in rewritten(source, kind)[1]) for kind in (Format.PNG, Format.TIFF)] == [False, True]


def test_exif_and_comments_longer_than_a_jpeg_segment_are_kept(tmp_path, hazy):
    exif = camera_exif()
    exif[IFD.Exif] = {Base.UserComment: (long := b"note " * 30000)}
    source, _ = rewritten(save(tmp_path / "a.png", hazy, exif=exif.tobytes()), Format.JPEG)
    data = source.read_bytes()
    source.write_bytes(data[:20] + segment(0xFE, b"c" * 40000) * 2 + data[20:])
    with Image.open(rewritten(source)[0]) as image:
        assert image.getexif().get_ifd(IFD.Exif)[Base.UserComment] == long
        assert sum(content.count(b"c") for name, content in image.applist if name == "COM") == 80000


@pytest.mark.parametrize(
    "readings",
    [segment(0xE1, b"FLIR\0\1\0\0readings"), segment(0xE3, b"readings") + segment(0xE4, b"\xaa\x55\x12\x06more")],
    ids=["FLIR", "DJI"],
)
def test_thermal_data_is_kept_while_it_lines_up(tmp_path, hazy, readings):
    source = save(tmp_path / "a.jpg", hazy, extra=readings + (settings := segment(0xE6, b"GoPro\0settings")))
    path, notes = rewritten(source)
    assert (readings + settings in path.read_bytes(), notes) == (True, "")
    assert "thermal data" in rewritten(source, Format.TIFF)[1]
    write_photo(read_photo(source), path, Encoding(strip_metadata=True))
    assert not any(word in path.read_bytes() for word in (b"readings", b"settings"))
    path, notes = rewritten(save(source, hazy, extra=readings, exif=camera_exif(6).tobytes()))
    assert (b"readings" in path.read_bytes(), "thermal data" in notes) == (False, True)


def webp_with(path, pixels, extra):
    data = save(path, pixels).read_bytes()[8:] + extra
    path.write_bytes(b"RIFF" + len(data).to_bytes(4, "little") + data)


def heic_with(path, pixels, box):
    write_heic(path, pixels)
    appended(path, box)


LOSSES = [
    (
        "jpg",
        "C2PA",
        lambda path, x: save(path, x, extra=segment(0xEB, b"JP\0\1\0\0\0\1\0\0\0\x20jumb\0\0\0\x18jumdc2pa")),
    ),
    ("png", "C2PA", lambda path, x: path.write_bytes(png_with(x, b"caBX", b"data"))),
    ("tif", "C2PA", lambda path, x: tifffile.imwrite(path, x, extratags=[(52545, 7, 4, b"data")])),
    ("dng", "C2PA", lambda path, x: write_dng(path, x, (52545, 7, 4, b"data"))),
    ("webp", "C2PA", lambda path, x: webp_with(path, x, b"C2PA\4\0\0\0data")),
    ("avif", "C2PA", lambda path, x: appended(save(path, x), C2PA_BOX)),
    ("heic", "C2PA", lambda path, x: heic_with(path, x, C2PA_BOX)),
    ("heic", "motion clip", lambda path, x: heic_with(path, x, b"\0\0\0\x10mpvd\0\0\0\x08ftyp")),
    ("jpg", "motion clip", lambda path, x: appended(save(path, x), b"\0\0\0\x0cftypmp42")),
    ("jpg", "after the image", lambda path, x: appended(save(path, x), b"depth SEFT")),
    ("jpg", "APP7", lambda path, x: save(path, x, extra=segment(0xE7, b"Unheard of"))),
    (
        "jpg",
        "second image",
        lambda path, x: save(path, x, xmp=XMP % b'xmlns:i="http://ns.google.com/photos/1.0/image/"'),
    ),
    (
        "jpg",
        "Photoshop paths",
        lambda path, x: save(path, x, exif=camera_exif(3), extra=photoshop_segment(resource(0x07D0, b"path"))),
    ),
    ("png", "chunk 'prVW'", lambda path, x: path.write_bytes(png_with(x, b"prVW", b"data"))),
    ("tif", "TIFF tag 65123", lambda path, x: tifffile.imwrite(path, x, extratags=[(65123, 7, 4, b"data")])),
]


@pytest.mark.parametrize(("suffix", "name", "write"), LOSSES, ids=[f"{suffix} {name}" for suffix, name, _ in LOSSES])
def test_what_is_dropped_is_named(drn, hazy, suffix, name, write):
    write(source := Path(f"a.{suffix}"), hazy)
    [note] = [line for line in drn("dehaze", source, "-o", "out").err.splitlines() if line.startswith("Note")]
    assert name in note


def test_a_png_chunk_that_is_safe_to_copy_is_kept(tmp_path, hazy):
    (source := tmp_path / "a.png").write_bytes(png_with(hazy, b"oFFs", bytes(9)))
    assert chunk(b"oFFs", bytes(9)) in rewritten(source)[0].read_bytes()


@pytest.mark.parametrize("primaries", [1, 12])
def test_cicp_outranks_iccp(tmp_path, hazy, primaries):
    chunks = [chunk(b"cICP", bytes([primaries, 13, 0, 1])), chunk(b"iCCP", b"p\0\0" + zlib.compress(PROFILE))]
    data = imagecodecs.png_encode(hazy)
    (source := tmp_path / "a.png").write_bytes(data[:33] + b"".join(chunks) + data[33:])
    for path in (source, rewritten(source, Format.TIFF)[0]):
        assert read_photo(path).metadata.profile == icc.from_cicp(primaries, 13)
    assert b"".join(chunks) in rewritten(source)[0].read_bytes()


@pytest.mark.parametrize(("orientation", "dpi"), [(3, (300, 100)), (6, (100, 300))])
def test_the_resolution_turns_with_the_pixels(tmp_path, hazy, orientation, dpi):
    (exif := Image.Exif())[Base.Orientation] = orientation
    result, _ = rewritten(save(tmp_path / "a.jpg", hazy, exif=exif.tobytes(), dpi=(300, 100)), Format.JPEG)
    with Image.open(result) as image:
        assert image.info["dpi"] == dpi
