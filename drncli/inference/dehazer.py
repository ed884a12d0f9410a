"""The steps of dehazing with one model. Every command and the Python API go through them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Unpack

import numpy as np

from drncli.images.photo import Photo
from drncli.inference import arrays
from drncli.inference.cores import cores, usual_workers
from drncli.inference.engine import Box, Engine, Estimate
from drncli.inference.runtimes import open_runtime
from drncli.inference.settings import Colour, Options, Settings
from drncli.inference.temporal import TemporalSmoother
from drncli.model.results import Outputs
from drncli.weights.reading import read_weights

PathLike = str | os.PathLike[str]


class HazeStats(NamedTuple):
    """What the model found in an image, averaged over it."""

    airlight: Colour
    transmission: float
    found: bool  # whether it found any haze


class Dehazer:
    """`drncli.Dehazer` adds files, callers' types and the checks of arguments to this."""

    def __init__(
        self, model: PathLike = "default", device: str = "auto", *, workers: int | None = None, tile: int | None = None
    ) -> None:
        self.weights = read_weights(os.fspath(model))
        self._runtime = runtime = open_runtime(
            self.weights, device, threads=max(1, cores() // (workers or usual_workers()))
        )
        workers = workers or (1 if runtime.uses_torch else usual_workers())
        self.device, self.has_detail, self.heavy = runtime.device, runtime.has_detail, runtime.heavy
        self.workers = workers if self.device == "cpu" and not self.heavy else 1
        self._engine = Engine(runtime, self.workers, tile)

    def __call__(self, image: np.ndarray, **options: Unpack[Options]) -> np.ndarray:
        return arrays.as_array(self.dehaze_photo(arrays.from_array(image), Settings.of(**options)), image)

    def estimate(self, photo: Photo, settings: Settings) -> Estimate:
        """The first step: estimate the haze and the tone, on a thumbnail."""
        return self._engine.estimate(photo, settings)

    def estimates(self, photo: Photo, settings: Settings, choices: Iterable[tuple[float, str]]) -> Iterator[Estimate]:
        """`estimate` for each strength and tone, in place of those in `settings`. The network runs once."""
        return self._engine.estimates(photo, settings, choices)

    def restore(self, estimate: Estimate, region: Box | None = None) -> np.ndarray:
        """The second step: the result, stored as the input was. Where nothing changes, it is the input itself.

        With `region`, a slice of rows and one of columns, only that part is restored and returned.
        """
        return self._engine.restore(estimate, region)

    def restore_each(self, estimates: Sequence[Estimate], region: Box | None = None) -> list[np.ndarray]:
        """`restore` for several of one photo's `estimates`, each of which changes something. The DRN runs once."""
        if not estimates:
            return []
        return self._engine.restore_each(estimates, self._engine.tiles(estimates[0], estimates[0].detail, region))

    def named_outputs(
        self, estimate: Estimate, names: Iterable[str] = Outputs._fields, dtype: type = np.float32
    ) -> dict[str, np.ndarray]:
        """In place of `restore`: those outputs as H×W×C floats, in sRGB."""
        return self._engine.outputs(estimate, names, dtype)

    def smoother(self) -> TemporalSmoother:
        """The first step for the frames of one clip, in place of `estimate`."""
        return TemporalSmoother(self._engine)

    def stats(self, estimate: Estimate) -> HazeStats:
        t = self._runtime.invert(estimate.thumbnail, estimate.haze).transmission
        red, green, blue = estimate.haze.airlight.mean((0, 2, 3)).tolist()
        return HazeStats((red, green, blue), float(t.mean()), estimate.found)

    def caveats(self, photo: Photo) -> list[str]:
        """What a user should know about how the model treats this photo."""
        return self._runtime.caveats(*photo.pixels.shape[:2])

    def dehaze_photo(self, photo: Photo, settings: Settings) -> Photo:
        return photo.with_pixels(self.restore(self.estimate(photo, settings)))
