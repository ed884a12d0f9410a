"""Masks, negative strength, detail, bit depth and the maps."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from clips import frames_of, rgb, write_clip
from PIL import Image
from scenes import gap, hazed, load, save, scene

from drncli import DrnError
from drncli.images.reading import read_photo


def right_half(height=120, width=160):
    mask = np.zeros((height, width), np.uint8)
    mask[:, width // 2 :] = 255
    return mask


@pytest.mark.parametrize("size", [(120, 160), (30, 40), (601, 800)])
def test_black_is_left_exactly_and_white_is_dehazed(drn, hazy, size):
    drn("dehaze", save("a.png", hazy), "-o", "b.png", "--mask", save("m.png", right_half(*size)))
    np.testing.assert_array_equal(load("b.png")[:, :78], hazy[:, :78])
    assert load("b.png")[:, 82:].std() > 1.2 * hazy[:, 82:].std()


def test_black_takes_no_part_in_the_estimate(dehazer, hazy):
    covered = hazy.copy()
    covered[:, :80] = (255, 0, 0)
    np.testing.assert_array_equal(*(dehazer(each, mask=right_half())[:, 112:] for each in (hazy, covered)))


def test_grey_is_a_share_of_every_output(dehazer, hazy):
    mask = np.full((3, 4), 0.5)
    assert gap(dehazer(hazy, mask=mask), dehazer(hazy) / 2 + hazy / 2) <= 1.5
    _, coarse, t, airlight, detail = dehazer.outputs(hazy, mask=mask)
    np.testing.assert_allclose(coarse * t + airlight * (1 - t), hazy / 255, atol=1e-5)
    np.testing.assert_allclose(detail, dehazer.outputs(hazy).detail * 128 / 255, atol=1e-3)


def test_every_kind_of_mask_means_the_same(dehazer, hazy, tmp_path):
    mask = right_half()
    for given in (
        mask > 0,
        mask / 255,
        Image.fromarray(mask > 0),
        torch.from_numpy(mask > 0)[None],
        save(tmp_path / "deep.png", mask * np.uint16(257)),
        save(tmp_path / "rgb.tif", np.dstack([mask] * 3)),
        save(tmp_path / "layer.png", np.dstack([np.full_like(mask, 255), mask])),
    ):
        np.testing.assert_array_equal(dehazer(hazy, mask=given), dehazer(hazy, mask=mask))


def test_a_mask_lies_over_the_upright_photo(drn, hazy):
    exif = Image.Exif()
    exif[274] = 6
    drn("dehaze", save("a.png", np.rot90(hazy), exif=exif), "-o", "b.png", "--mask", save("m.png", right_half()))
    assert gap(load("b.png")[:, :80], hazy[:, :80]) == 0 < gap(load("b.png"), hazy)


def test_a_mask_that_does_not_fit_fails_that_photo_alone(drn, hazy, dehazer):
    save("in/wide.png", hazy)
    save("in/tall.png", np.rot90(hazy))
    errors = drn("dehaze", "in", "-o", "out", "--mask", save("in/m.png", right_half()), status=1).err
    assert "in/tall.png: it is 120×160 when upright, and the mask, at 160×120" in errors
    assert [path.name for path in Path("out").glob("*.png")] == ["wide.png"]
    with pytest.raises(DrnError, match=r"tall\.png: .* other proportions"):
        dehazer("in/tall.png", mask="in/m.png")


def test_a_bad_mask_is_named_and_a_mask_is_never_overwritten(drn, hazy):
    save("a.png", hazy)
    assert "the mask a.png is in colour" in drn("dehaze", "a.png", "-o", "out", "--mask", "a.png", status=2).err
    assert "absent.png: No such file" in drn("dehaze", "a.png", "-o", "out", "--mask", "absent.png", status=1).err
    mask = save("masks/a.png", right_half())
    for command, output in (("dehaze", "masks"), ("dehaze", mask), ("detail-map", mask)):
        drn(command, "a.png", "-o", output, "--mask", mask, "--overwrite", status=1)
    np.testing.assert_array_equal(load(mask), right_half())


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p10le", "bgr0"])
def test_a_mask_leaves_an_overlay_in_a_video_exactly(drn, hazy, pixels):
    frame = hazy.copy()
    frame[:, :80] = np.random.default_rng(0).integers(0, 2, (120, 80, 3)) * 255
    write_clip("a.mkv", [frame] * 3, "ffv1", pixels)
    drn("dehaze", "a.mkv", "-o", "out", "--mask", save("m.png", right_half()))
    for before, after in zip(*(map(rgb, frames_of(path)) for path in ("a.mkv", "out/a.mkv")), strict=True):
        np.testing.assert_array_equal(after[:, :76], before[:, :76])
        assert after[:, 84:].std() > 1.2 * before[:, 84:].std()


@pytest.mark.parametrize("tags", [{"rotation": 90}, {"sample_aspect_ratio": 2}])
def test_a_videos_mask_is_as_a_player_shows_it(drn, hazy, tags):
    stored = np.rot90(hazy, -1) if "rotation" in tags else hazy[:, ::2]
    write_clip("a.mp4", [stored.copy()] * 2, "ffv1", **tags)
    drn("dehaze", "a.mp4", "-o", "out", "--mask", save("m.png", right_half(60, 80)))
    change = abs(rgb(frames_of("out/a.mp4")[0]) - rgb(frames_of("a.mp4")[0]))
    left, right = np.array_split(np.rot90(change) if "rotation" in tags else change, 2, axis=1)
    assert left[:, :-4].max() == 0
    assert right.mean() > 10
    errors = drn("dehaze", "a.mp4", "-o", "b.mp4", "--mask", save("m.png", right_half(80, 40)), status=1).err
    assert "other proportions" in errors


def test_a_negative_strength_adds_haze_by_depth(drn, hazy, dehazer):
    drn("dehaze", save("a.png", hazy), "-o", "b.png", "--strength", -1)
    assert load("b.png").std() < dehazer(hazy, strength=-0.5).std() < hazy.std()
    far, near = (load("b.png")[rows].std() / hazy[rows].std() for rows in (np.s_[:30], np.s_[-30:]))
    assert far < near - 0.1
    clear = scene(0, 120, 160)
    assert dehazer(clear, strength=-1).min() > clear.min() + 20


def test_detail_scales_what_the_drn_adds(drn, hazy, dehazer):
    usual = dehazer.outputs(hazy).detail
    for factor in (0, 0.5, 2):
        np.testing.assert_allclose(dehazer.outputs(hazy, detail=factor).detail, usual * factor, atol=1e-6)
    drn("dehaze", save("a.png", hazy), "-o", "b.png", "--detail", 0)
    assert gap(load("b.png"), dehazer(hazy, detail=0)) == 0 < gap(load("b.png"), dehazer(hazy))


@pytest.mark.parametrize("options", [{"strength": -1}, {"detail": 0}, {"detail": 2}])
def test_video_is_steered_as_a_photo_is(drn, hazy, dehazer, options):
    write_clip("a.mkv", [hazy] * 4, "ffv1", "bgr0")
    drn("dehaze", "a.mkv", "-o", "out", *(f"--{name}={value}" for name, value in options.items()))
    last = frames_of("out/a.mkv")[-1].to_ndarray(format="rgb24")
    assert gap(last, dehazer(hazy, **options)) <= 1 < gap(last, dehazer(hazy))


def test_16_bits_are_not_rounded_to_8_on_the_way(drn, hazy, dehazer):
    save("in/a.jpg", hazy)
    save("in/b.png", np.dstack([hazy, np.full(hazy.shape[:2], 200, np.uint8)]))
    drn("dehaze", "in", "-o", "out", "--bits", 16)
    for source, result in (("in/a.jpg", "out/a.tif"), ("in/b.png", "out/b.png")):
        exact = dehazer(read_photo(Path(source)).pixels / 255) * 65535
        assert gap(read_photo(Path(result)).pixels, exact) < 8
    assert (read_photo(Path("out/b.png")).alpha == 200 * 257).all()


def test_the_depth_changes_where_no_pixel_does(drn, hazy):
    drn("dehaze", save("a.png", hazy), "-o", "b.png", "--bits", 16, "--strength", 0)
    np.testing.assert_array_equal(read_photo(Path("b.png")).pixels, hazy * np.uint16(257))
    drn("dehaze", "b.png", "-o", "c.png", "--bits", 8, "--strength", 0)
    np.testing.assert_array_equal(read_photo(Path("c.png")).pixels, hazy)


@pytest.mark.parametrize(
    "tag", [(42113, "255"), (42112, '<GDALMetadata><Item name="NODATA_VALUES">255 255 255</Item></GDALMetadata>')]
)
def test_no_data_moves_with_the_depth(drn, tag):
    pixels = hazed(scene(0))
    pixels[:8] = 255
    tifffile.imwrite("a.tif", pixels, extratags=[(tag[0], "s", 0, tag[1], True)])
    drn("dehaze", "a.tif", "-o", "b.tif", "--bits", 16)
    with tifffile.TiffFile("b.tif") as file:
        assert file.pages.first.tags[tag[0]].value == tag[1].replace("255", "65535")
        assert (file.asarray()[:8] == 65535).all()


def test_each_map_is_written_at_full_size(drn, hazy, dehazer):
    save("a.png", hazy)
    for name, white in (("transmission", 65535), ("airlight", 255), ("coarse", 255)):
        drn("detail-map", "a.png", "--show", name)
        expected = getattr(dehazer.outputs(hazy), name).squeeze().clip(0, 1)
        assert gap(load(f"a-{name}.png"), expected * white) <= 0.51
    drn("detail-map", "a.png", "--show", "transmission", "--model", "dcp", "-o", "dcp.png")
    drn("dehaze", "a.png", "-o", "b.png", "--mask", "dcp.png")
    drn("detail-map", "a.png", "--show", "depth", status=2)
    drn("detail-map", "a.png", "--show", "coarse", "--sheet", status=2)
