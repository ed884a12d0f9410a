import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scenes import gap, hazed, load, save, scene

from drncli import Dehazer, DrnError
from drncli.metrics.reference import psnr


def test_each_kind_comes_back_as_itself(dehazer, hazy, tmp_path):
    expected = dehazer(hazy)
    tensor = torch.from_numpy(hazy).permute(2, 0, 1)
    path = save(tmp_path / "a.png", hazy)
    assert dehazer(path, tmp_path / "b.png") == tmp_path / "b.png"
    assert dehazer(tensor).dtype == torch.uint8
    for result in (
        load(tmp_path / "b.png"),
        np.asarray(dehazer(str(path))),
        np.asarray(dehazer(Image.fromarray(hazy))),
        dehazer(hazy / 255) * 255,
        dehazer(hazy.astype(np.uint16) * 257) / 257,
        dehazer(tensor).permute(1, 2, 0).numpy(),
        dehazer(torch.stack([tensor, tensor]) / 255)[1].permute(1, 2, 0).numpy() * 255,
    ):
        assert gap(result, expected) <= 1


@pytest.mark.parametrize("shape", [(1, 1), (9, 7, 1), (9, 7, 2), (9, 7, 4), (1, 3000, 3), (3000, 1, 3)])
def test_any_shape(dehazer, shape):
    image = np.random.default_rng(0).integers(120, 200, shape, np.uint8)
    assert dehazer(image).shape == shape


@pytest.mark.parametrize(
    "image",
    [np.full((4, 4, 3), 255.0), np.full((4, 4), np.nan), np.zeros((3, 9, 9)), np.zeros((4, 4), int), [1], "absent.png"],
)
def test_bad_input_is_a_drn_error(dehazer, image):
    with pytest.raises(DrnError):
        dehazer(image)


def test_the_input_is_left_alone(dehazer, hazy, tmp_path):
    floats = (hazy / 255).astype(np.float32)
    before = floats.copy()
    dehazer(floats)
    np.testing.assert_array_equal(floats, before)
    assert not np.shares_memory(dehazer(hazy, strength=0), hazy)
    with pytest.raises(DrnError, match="never overwritten"):
        dehazer(save(tmp_path / "a.png", hazy), Path(tmp_path, ".", "a.png"))


def test_named_outputs_obey_eq_2(dehazer, hazy):
    final, coarse, t, airlight, detail = dehazer.outputs(hazy)
    np.testing.assert_allclose(coarse * t + airlight * (1 - t), hazy / 255, atol=1e-5)
    assert gap(final * 255, dehazer(hazy)) <= 0.51
    assert detail.any()


def test_tiles_are_within_one_level_in_the_precision_that_ships():
    noise = np.random.default_rng(0).integers(0, 4, (500, 701, 3), np.uint8)
    image = hazed(scene(0, 500, 701), beta=2) + noise
    assert gap(Dehazer(tile=96, workers=2)(image), Dehazer(tile=9999)(image)) <= 1


@pytest.mark.parametrize("number", range(4))
def test_a_preview_matches_the_export(dehazer, number):
    def reduced(image):
        return cv2.resize(image, (400, 300), interpolation=cv2.INTER_AREA)

    large = hazed(scene(number, 1200, 1600))
    assert psnr(reduced(dehazer(large)), dehazer(reduced(large))) >= 35


def test_the_quick_path_for_bytes_matches_floats(dehazer):
    image = hazed(scene(1, 1100, 700))
    assert gap(dehazer(image), dehazer(image / 255) * 255) <= 1


def test_a_dehazer_can_be_sent_to_another_process(dehazer, hazy):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dehazer))(hazy), dehazer(hazy))
