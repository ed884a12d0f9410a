import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drncli.images.limits import keep_range, keep_range_of_bytes
from drncli.physics.guided import guided_coefficients
from drncli.physics.scattering import MIN_TRANSMISSION, matched_airlight, scatter, transmission, unscatter


@given(st.integers(0, 999))
def test_eq_2_inverts_eq_1(seed):
    torch.manual_seed(seed)
    scene, airlight = torch.rand(2, 3, 5, 7), torch.rand(2, 3, 1, 1)
    t = torch.empty(2, 1, 5, 7).uniform_(MIN_TRANSMISSION, 1)
    torch.testing.assert_close(unscatter(scatter(scene, t, airlight), t, airlight), scene, atol=1e-5, rtol=0)


def test_eq_1_by_hand():
    t = transmission(torch.tensor(2.0), np.log(2))
    torch.testing.assert_close(scatter(torch.tensor(0.2), t, torch.tensor(1.0)), torch.tensor(0.8))


def test_damped_chroma_keeps_a_miss_in_the_airlight_from_becoming_a_cast():
    hazy, t = torch.full((1, 3, 1, 1), 0.7), torch.tensor(0.2)
    wrong = torch.tensor([0.81, 0.78, 0.81]).view(1, 3, 1, 1)
    plain, full, damped = (
        unscatter(hazy, t, airlight)
        for airlight in (wrong, *(matched_airlight(hazy, wrong, share) for share in (1, 0)))
    )
    torch.testing.assert_close(full, plain)
    assert damped.std() < 0.15 * plain.std()
    assert float(damped.mean()) == pytest.approx(float(plain.mean()), abs=1e-5)


def test_t_has_a_floor():
    assert unscatter(torch.tensor(0.5), torch.tensor(0.0), torch.tensor(0.9)).isfinite()


def test_overshoot_keeps_shadows_and_highlights_apart():
    hazy = torch.tensor([0.2, 0.4, 0.8, 0.9])
    kept = keep_range(torch.tensor([-1.0, -1.0, 2.0, 2.0]), hazy)
    assert 0 < kept[0] < kept[1] < kept[2] < kept[3] < 1


def test_guided_filter_recovers_an_affine_map():
    guide = np.random.default_rng(0).random((3, 20, 20), np.float32)
    fit = guided_coefficients(guide, 0.5 * guide[0] - 0.25 * guide[1] + 0.1 * guide[2] + 0.3, 4, 1e-7)
    np.testing.assert_allclose(fit[:, 10, 10], [0.5, -0.25, 0.1, 0.3], atol=1e-3)


def test_the_range_of_bytes_is_that_of_floats():
    hazy, result = np.mgrid[:256, :256].astype(np.uint8)
    exact = keep_range(result / 255, hazy / 255) * 255
    assert np.abs(keep_range_of_bytes(result, hazy) - exact).max() <= 0.501
