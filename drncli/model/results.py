"""What models give, as tensors or as arrays. Importing this does not import torch."""

from typing import Generic, NamedTuple, TypeVar

from drncli.physics.scattering import Array

Values = TypeVar("Values")


class Haze(NamedTuple, Generic[Values]):
    """A model's judgement of a whole scene. Both maps cover the scene, at any resolution."""

    field: Values  # N×C×h×w, from which the model makes t
    airlight: Values  # N×3×h'×w'
    level: Values  # N×1×1×1, a factor on the optical depth


class Window(NamedTuple, Generic[Values]):
    """Where pixels lie in their scene: centres from 0 to 1, as N×H and N×W (N may be 1)."""

    rows: Values
    columns: Values


class Outputs(NamedTuple, Generic[Values]):
    """The named results, each N×3×H×W but for the transmission, which is N×1×H×W."""

    final: Values
    coarse: Values
    transmission: Values
    airlight: Values
    detail: Values


def greyness(view: Array) -> Array:
    """Whether each image is black-and-white, though stored in colour: N×1×1×1."""
    return (abs(view - view[:, :1]) >= 1e-3).sum((1, 2, 3))[:, None, None, None] == 0


def greyed(result: Array, hazy: Array) -> Array:
    """`result` with no colour that `hazy` did not have."""
    return hazy + (result - hazy).mean(1)[:, None]
