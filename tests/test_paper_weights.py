"""The DRN of the shipped `paper` weights does good, and no harm to colour. None of these images was trained on."""

import cv2
import numpy as np
import pytest
from paper_stages import stages
from skimage import data

from drncli.images.plain import through_jpeg
from drncli.metrics.reference import ssim
from drncli.weights.store import load_network


@pytest.fixture(scope="module")
def network():
    return load_network("paper")


def veiled(clear):
    return clear * 0.55 + 0.45 * 210


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea"])
def test_the_drn_mends_noise_and_leaves_the_colour(network, name):
    clear = getattr(data, name)()[:256, 100:356]
    noisy = veiled(clear) + np.random.default_rng(0).normal(0, 8, clear.shape)
    _, without, whole = stages(network, through_jpeg(noisy.clip(0, 255).round().astype(np.uint8), 85))
    assert ssim(whole, clear) > ssim(without, clear) + 0.01
    assert np.ptp(whole.mean((0, 1)) - without.mean((0, 1))) < 1


def test_thin_grey_lines_get_detail_and_no_coloured_fringes(network):
    clear = np.full((192, 192, 3), 200, np.uint8)
    for step in range(4, 192, 13):
        cv2.line(clear, (step, 0), (192 - step // 2, 192), (20, 20, 20), 1 + step % 2)
    coarse, without, whole = (picture.astype(float) for picture in stages(network, veiled(clear).astype(np.uint8)))
    assert (whole - without).std((0, 1)).min() > 2
    assert np.percentile(np.ptp(whole - coarse, axis=2), 99.9) < 8
