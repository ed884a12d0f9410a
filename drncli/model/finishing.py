"""From a model's estimate to the picture: strength, tone and grey, for every model, on arrays or tensors.

`plan` decides on the thumbnail, once for an image. `finished` then works on each pixel alone.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple

from drncli.model.results import Haze, Outputs, Values
from drncli.physics.arrays import Array, at_least, grey, is_everywhere, library, ramp, weighted_mean, weighted_quantile

_PROBE = 64  # the side, roughly, of the pixels that are measured
_VEIL = 0.1  # the even white veil that a strength of 2 takes from a photo in which the model finds no haze
# Shares of the hazy pixels that may reach black: by the black point, and by more strength than the model asks for.
_BLACK_SHARE, _FORCED_BLACK_SHARES = 0.03, (0.04, 0.15)
_DARK = 0.07  # what counts as black
_FULL_TONE = 0.1  # the mean opacity from which the tone counts fully
_MOST_BLACK_POINT, _TOE = 0.5, 0.16
_LEAST_CHANNEL, _FLOORS = 0.45, (0.93, 3)  # A channel keeps that share of its grey, within those widths of the toe.
_BALANCE = 0.6  # of the way to neutral
_MOST_GAIN, _HIGHLIGHTS, _MEAN = 1.9, 0.9, 0.5  # The gain stops at the first of these that it meets.
_SHADOW_SHARE, _SHADOWS = 0.3, 0.27  # That quantile is lifted toward that level.


class Tone(NamedTuple, Generic[Values]):
    """A black point with a soft toe, then y = gain·x / (1 + bend·x). Each is N×1×1×1, but the gain is N×3×1×1."""

    veil: Values  # an even white veil to remove
    black: Values  # the black point, as a share of the brightness that Eq. 2 took from the pixel
    toe: Values  # the share of the hazy value that is left where the result would be black
    gain: Values
    bend: Values


def plan(
    thumbnail: Array,
    haze: Haze[Array],
    invert: Callable[[Array, Haze[Array]], Outputs[Array]],
    strength: Array,
    tone: Array,
    trusted: bool = True,
    white: float = 1,
) -> tuple[Haze[Array], Tone[Array]]:
    """The estimate at the user's `strength`, and the tone curve, which `tone` (0 or 1) switches on.

    `invert` is Eq. 2 on a whole small image. An estimate is not `trusted` if the user replaced its airlight.
    `white` is the value of a white surface.
    """
    step = max(1, min(thumbnail.shape[2:]) // _PROBE)
    hazy, found = thumbnail[..., step // 2 :: step, step // 2 :: step], haze.strength
    _, _, t, airlight, _ = invert(hazy, haze._replace(strength=found * 0 + 1))
    # Bars, frames, captions and masked pixels are black or white, and say nothing of the scene.
    lit = ramp(grey(hazy), 0.03, 0.08) * ramp(1 - grey(hazy), 0.005, 0.02)
    veiled, usual, extra = lit * ramp(1 - t, 0.05, 0.3), found * strength.clip(max=1), (strength - 1).clip(min=0)
    amount = tone * usual.clip(min=0) * ramp(weighted_mean(1 - t, lit), 0.0, _FULL_TONE)

    wanted = usual + extra
    haze = haze._replace(strength=_bounded(wanted, usual if trusted else usual.clip(max=0), hazy, t, airlight, veiled))

    coarse = invert(hazy, haze).coarse
    room = (grey(coarse) - _DARK / 3) / grey(hazy - coarse).clip(min=0.01)
    black = weighted_quantile(room, veiled, _BLACK_SHARE, _MOST_BLACK_POINT)
    veil, one = _VEIL * (extra + 3 * strength.clip(max=0)) * (1 - found), found * 0 + 1
    shadows = Tone(veil, amount * black, amount * _TOE, one, one * 0)
    result = apply_tone(coarse, hazy, shadows).clip(0, 1)
    # The airlight where it is seen bare and bright, since a balance that went past neutral would show there.
    bare = veiled * (grey(hazy) / weighted_mean(grey(airlight), veiled).clip(min=0.02)).clip(0.0, 1.3) ** 8
    colour = weighted_mean(airlight, bare + 0.01 * veiled) + 0.01
    gain, bend = _exposure(hazy / white, result / white, colour / white, lit * (0.25 + veiled), amount)
    return haze, shadows._replace(gain=gain / (1 - veil), bend=bend / white)


def _bounded(wanted: Array, free: Array, hazy: Array, t: Array, airlight: Array, weights: Array) -> Array:
    """The strength `wanted`. Past `free`, it rises ever more slowly once pixels begin to turn black."""
    log = library(t).log
    brightness = ((grey(hazy) - _DARK) / (grey(airlight) - _DARK).clip(min=0.01)).clip(0.0, 0.999)
    black_at = log(1 - brightness) / log(t.clip(max=0.999))
    first, last = (weighted_quantile(black_at, weights, share, 2) for share in _FORCED_BLACK_SHARES)
    first = first.clip(min=free)
    room, excess = (last - first).clip(min=0.15 * first + 0.01), (wanted - first).clip(min=0)
    return wanted - excess + room * excess / (room + excess)


def _exposure(hazy: Array, result: Array, airlight: Array, lit: Array, amount: Array) -> tuple[Array, Array]:
    """The gain and the bend. A camera exposes for the haze, so a correct inversion is dark."""
    day = amount * ramp(airlight.sum(1)[:, None] / 3, 0.16, 0.42)
    balance = _white_balance(hazy, result, airlight, lit, day)
    light = grey(result * balance)
    high, low = (weighted_quantile(light, lit, share, 1).clip(min=0.02) for share in (0.97, _SHADOW_SHARE))
    peak = weighted_quantile(library(result).amax(result * balance, 1)[:, None], lit, 0.97, 1).clip(min=0.02)
    before = weighted_quantile(grey(hazy), lit, _SHADOW_SHARE, 1)
    lift = (_HIGHLIGHTS / peak).clip(max=_MEAN / weighted_mean(light, lit).clip(min=0.02))
    lift = 1 + day * (lift.clip(1.0, _MOST_GAIN) - 1)
    # The bend takes the shadows toward their target, but not above where the input had them, and keeps `high`.
    ratio = 1 + amount * ((before * lift).clip(max=_SHADOWS) / (low * lift) - 1).clip(0, 1)
    bend = ((ratio - 1) / (high - ratio * low).clip(min=0.2)).clip(max=1.5 / high)
    return balance * lift * (1 + bend * high), bend


def _white_balance(hazy: Array, result: Array, airlight: Array, lit: Array, amount: Array) -> Array:
    """Gains against the airlight's tint, as far as the scene shares it. Blue haze over a neutral scene gets none."""
    log = library(hazy).log
    tint, cast = log(airlight), log(weighted_mean(result, lit * (0.03 + abs(grey(hazy - result)))) + 0.01)
    tint, cast = tint - grey(tint), cast - grey(cast)
    shared = (grey(tint * cast) / (grey(tint * tint) + 1e-5)).clip(0, 1)
    sunset = ramp(tint[:, :1] - tint[:, 1:2], 0.06, 0.2)  # Smog is yellow or green. Sunsets and lamps are red.
    return library(hazy).exp((-tint * shared * _BALANCE * (1 - 0.85 * sunset)).clip(-0.2, 0.2) * amount)


def finished(result: Array, hazy: Array, tone: Tone[Array], is_grey: Array, in_gamut: bool = True) -> Array:
    """`result` with its tone, and with no new colour where `is_grey`. Its range is limited in the photo's own gamut.

    Unless `hazy` is `in_gamut`, it has colours outside sRGB, below 0, and those pass the tone by.
    """
    if in_gamut and not is_neutral(tone):
        result = apply_tone(result, hazy, tone)
    elif not is_neutral(tone):
        below = hazy.clip(-1e30, 0.0)
        result = apply_tone(result - below, hazy - below, tone) + below
    if is_everywhere(is_grey, 0):
        return result
    greyed = hazy + grey(result - hazy)
    return greyed if is_everywhere(is_grey, 1) else library(hazy).where(is_grey, greyed, result)


def is_neutral(tone: Tone[Array]) -> bool:
    return is_everywhere(tone.veil, 0) and is_everywhere(tone.toe, 0) and is_everywhere(tone.gain, 1)


def apply_tone(result: Array, hazy: Array, tone: Tone[Array]) -> Array:
    before, after = grey(hazy), grey(result)
    removed = at_least(before - after, 0.0)
    width = library(hazy).minimum(removed, before) * (2 * tone.toe)
    # Twice a smooth max(x, 0): where too much was removed, shadows keep their texture.
    black = removed * tone.black + tone.veil
    value = result - black
    root = value * value
    root += width * width
    value += library(hazy).sqrt(root)
    # JPEG would clip a channel that lay nearer 0, above all beside bright ones.
    floor = library(hazy).minimum((after - black) * (2 * _LEAST_CHANNEL), width * _FLOORS[1])
    value = library(hazy).maximum(value, library(hazy).maximum(floor, width * _FLOORS[0]))
    divisor = value * (tone.bend / tone.gain)
    divisor += 2 / tone.gain
    value /= divisor
    return value


def greyness(thumbnail: Array) -> Array:
    """Whether each image is black-and-white, though stored in colour: N×1×1×1."""
    return (abs(thumbnail - thumbnail[:, :1]) >= 1e-3).sum((1, 2, 3))[:, None, None, None] == 0
