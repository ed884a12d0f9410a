"""The Python API, which every command uses too."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import numpy as np
from PIL import Image

from drncli.errors import DrnError, UsageError
from drncli.files.finding import identity
from drncli.images.codecs.pillow import to_pillow
from drncli.images.formats import Format
from drncli.images.photo import Photo, Unusable
from drncli.images.reading import from_pillow, read_photo
from drncli.images.writing import Encoding, write_photo
from drncli.inference import arrays
from drncli.inference.cores import cores
from drncli.inference.engine import Box, Engine, Estimate
from drncli.inference.runtimes import open_runtime
from drncli.inference.settings import Colour, Options, Settings
from drncli.inference.temporal import TemporalSmoother
from drncli.model.results import Outputs
from drncli.weights.reading import read_weights

if TYPE_CHECKING:
    from torch import Tensor

PathLike = str | os.PathLike[str]


class HazeStats(NamedTuple):
    """What the model found in an image, averaged over it."""

    airlight: Colour
    transmission: float
    found: bool  # whether it found any haze


class Dehazer:
    """Removes haze with one model. Safe to call from several threads.

    Args:
        model: "default", "dcp", a weights file or a run folder.
        device: "auto" takes the best of CUDA, MPS and CPU.
        workers: tiles worked on at once. One a core is the fastest.
        tile: the side of a tile in pixels. It changes speed and memory, not the result.
    """

    def __init__(
        self, model: PathLike = "default", device: str = "auto", *, workers: int = 1, tile: int | None = None
    ) -> None:
        self.weights = read_weights(os.fspath(model))
        self._runtime = runtime = open_runtime(self.weights, device, threads=max(1, cores() // max(1, workers)))
        self.device, self.has_detail, self.heavy = runtime.device, runtime.has_detail, runtime.heavy
        self.workers = workers if self.device == "cpu" and not self.heavy else 1
        self._engine = Engine(runtime, self.workers, tile)

    @overload
    def __call__(self, image: np.ndarray, **options: Unpack[Options]) -> np.ndarray: ...
    @overload
    def __call__(self, image: Tensor, **options: Unpack[Options]) -> Tensor: ...
    @overload
    def __call__(self, image: Image.Image | PathLike, **options: Unpack[Options]) -> Image.Image: ...
    @overload
    def __call__(self, image: PathLike, output: PathLike, **options: Unpack[Options]) -> Path: ...
    def __call__(self, image: Any, output: PathLike | None = None, **options: Unpack[Options]) -> Any:
        """Dehaze an array, a tensor, a Pillow image or a file, and give back the same kind.

        A file is written to `output`, whose path is returned; without `output` it comes back as a
        Pillow image.
        """
        settings = Settings.of(**options)
        is_path = isinstance(image, str | os.PathLike)
        if output is not None:
            if not is_path:
                raise UsageError("only an image given as a path can be written to an output path")
            return self._to_file(Path(image), Path(output), settings)
        results = [self.dehaze_photo(photo, settings) for photo in _photos(image)]
        if arrays.is_tensor(image):
            return arrays.as_tensor(results, image)
        [result] = results
        if isinstance(image, np.ndarray):
            return arrays.as_array(result, image)
        return to_pillow(replace(result, metadata=replace(result.metadata, icc=result.metadata.profile)))

    def outputs(self, image: Any, **options: Unpack[Options]) -> Outputs[Any]:
        """final, coarse, transmission, airlight and detail, as float32 in sRGB.

        They are tensors laid out as `image` if that is one, and else H×W×C arrays.
        """
        settings = Settings.of(**options)
        named = [self.named_outputs(self.estimate(photo, settings)) for photo in _photos(image)]
        if arrays.is_tensor(image):
            return Outputs(*(arrays.stacked([each[name] for each in named], image) for name in Outputs._fields))
        return Outputs(**named[0])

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

    def named_outputs(
        self, estimate: Estimate, names: Iterable[str] = Outputs._fields, dtype: type = np.float32
    ) -> dict[str, np.ndarray]:
        """In place of `restore`: those outputs as H×W×C floats, in sRGB."""
        return self._engine.outputs(estimate, names, dtype)

    def smoother(self) -> TemporalSmoother:
        """For one clip's estimates, between the two steps."""
        return TemporalSmoother(self._runtime)

    def stats(self, estimate: Estimate) -> HazeStats:
        t = self._runtime.invert(estimate.thumbnail, estimate.haze).transmission
        red, green, blue = estimate.haze.airlight.mean((0, 2, 3)).tolist()
        return HazeStats((red, green, blue), float(t.mean()), estimate.found)

    def caveats(self, photo: Photo) -> list[str]:
        """What a user should know about how the model treats this photo."""
        return self._runtime.caveats(*photo.pixels.shape[:2])

    def dehaze_photo(self, photo: Photo, settings: Settings) -> Photo:
        return photo.with_pixels(self.restore(self.estimate(photo, settings)))

    def _to_file(self, source: Path, target: Path, settings: Settings) -> Path:
        kind = Format.named(target.suffix)
        if kind is None and target.suffix != source.suffix:
            raise UsageError(f"{target}: drn writes .jpg, .png, .tif, .webp, .avif, .heic and .bmp")
        photo = read_photo(source)
        if identity(source) == identity(target):
            raise DrnError(f"{target}: this is the input, which is never overwritten")
        write_photo(self.dehaze_photo(photo, settings), target, Encoding(kind))
        return target


def _photos(image: Any) -> list[Photo]:
    if isinstance(image, str | os.PathLike):
        return [read_photo(Path(image))]
    if arrays.is_tensor(image):
        return arrays.from_tensor(image)
    if isinstance(image, np.ndarray):
        return [arrays.from_array(image)]
    if not isinstance(image, Image.Image):
        raise UsageError(f"expected a path, a Pillow image, an array or a tensor, not {type(image).__name__}")
    try:
        return [from_pillow(image)]
    except (Unusable, OSError) as error:
        raise DrnError(f"{getattr(image, 'filename', '') or 'the image'}: {error}") from error
