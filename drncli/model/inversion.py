"""The default model's work on each pixel, but for the DRN. It runs on arrays as on tensors, and needs no torch."""

from drncli.model.results import Haze, Outputs, Window
from drncli.model.sampling import affine_map, upsample_across, upsample_down
from drncli.physics.arrays import Array
from drncli.physics.scattering import (
    MIN_TRANSMISSION,
    matched_airlight,
    scale_optical_depth,
    transmission_from_logit,
    unscatter,
)


def invert(hazy: Array, haze: Haze[Array], window: Window[Array]) -> Outputs[Array]:
    """Eq. 2 for the pixels `hazy`, which lie at `window`."""
    return invert_rows(hazy, widened(haze, window.columns), window.rows)


def widened(haze: Haze[Array], columns: Array) -> Haze[Array]:
    """Its maps sampled at those columns, which all the strips of a tile share."""
    return Haze(upsample_across(haze.coefficients, columns), upsample_across(haze.airlight, columns), haze.strength)


def invert_rows(hazy: Array, haze: Haze[Array], rows: Array) -> Outputs[Array]:
    """`invert`, where `haze` is already `widened`."""
    coefficients, airlight = upsample_down(haze.coefficients, rows), upsample_down(haze.airlight, rows)
    t = transmission_of(affine_map(hazy, coefficients), haze.strength)
    if coefficients.shape[1] > 4:
        airlight = matched_airlight(hazy, airlight, coefficients[:, 4:])
    coarse = unscatter(hazy, t, airlight)
    return Outputs(coarse, coarse, t, airlight, hazy[:, :, :1, :1] * 0)


def transmission_of(logit: Array, strength: Array) -> Array:
    return scale_optical_depth(transmission_from_logit(logit), strength)


def fuse(outputs: Outputs[Array], residual: Array, full_opacity: float, scale: float = 1) -> Outputs[Array]:
    detail = amplified(residual, outputs.transmission, full_opacity, scale)
    return outputs._replace(final=outputs.coarse + detail, detail=detail)


def amplified(residual: Array, transmission: Array, full_opacity: float, scale: float) -> Array:
    """The DRN's correction of the hazy image, amplified as Eq. 2 amplified that image.

    It counts fully from `full_opacity` on, and fades to nothing in clear air.
    """
    t = transmission.clip(MIN_TRANSMISSION, 1.0)
    return residual * ((1 - t).clip(0.0, full_opacity) * (scale / full_opacity) / t)
