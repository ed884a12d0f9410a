"""No-reference scores fitted to people's ratings or to natural scenes. Each is an extra, and lower is better."""

import warnings
from collections.abc import Callable, Sequence
from importlib.util import find_spec

import numpy as np

from drncli.errors import MissingExtraError

Scorer = Callable[[np.ndarray], float]  # of H×W×3 uint8


def load_fade() -> Scorer:
    """The fog density of Choi, You and Bovik (2015)."""
    if find_spec("pyfade") is None:
        raise MissingExtraError("FADE, whose terms allow only research, evaluation and internal use,", "fade")
    from pyfade import fade_array

    return np.errstate(all="ignore")(fade_array)


def load_brisque() -> Scorer:
    """The distortion score of Mittal, Moorthy and Bovik (2012). A blank image scores NaN."""
    if find_spec("brisque") is None:
        raise MissingExtraError("BRISQUE", "brisque")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        from brisque import BRISQUE

    class Brisque(BRISQUE):
        def scale_features(self, features: Sequence[np.ndarray]) -> np.ndarray:  # NumPy 2.4 wants plain floats.
            return super().scale_features([np.asarray(feature).item() for feature in features])

    model = Brisque()

    @np.errstate(all="ignore")
    def score(image: np.ndarray) -> float:
        if min(image.shape[:2]) < 8:
            raise ValueError("BRISQUE needs at least 8 pixels a side")
        return model.score(image)

    return score
