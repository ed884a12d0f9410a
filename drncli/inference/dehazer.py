"""The Python API, which every command uses too."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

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
from drncli.inference.colour import colour_space
from drncli.inference.cores import cores
from drncli.inference.engine import Engine, Scene
from drncli.inference.runtimes import open_runtime
from drncli.inference.settings import Colour, Settings
from drncli.model.results import Outputs
from drncli.weights.reading import read_weights

if TYPE_CHECKING:
    from torch import Tensor

Airlight = float | Sequence[float] | None
PathLike = str | os.PathLike[str]


class Reading(NamedTuple):
    """What the model found in a scene, averaged over it."""

    airlight: Colour
    transmission: float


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
        self.runtime = open_runtime(self.weights, device, threads=max(1, cores() // max(1, workers)))
        self.workers = workers if self.runtime.device == "cpu" and not self.runtime.heavy else 1
        self.engine = Engine(self.runtime, self.workers, tile)

    @overload
    def __call__(self, image: np.ndarray, *, strength: float = 1, airlight: Airlight = None) -> np.ndarray: ...
    @overload
    def __call__(self, image: Tensor, *, strength: float = 1, airlight: Airlight = None) -> Tensor: ...
    @overload
    def __call__(
        self, image: Image.Image | PathLike, *, strength: float = 1, airlight: Airlight = None
    ) -> Image.Image: ...
    @overload
    def __call__(
        self, image: PathLike, output: PathLike, *, strength: float = 1, airlight: Airlight = None
    ) -> Path: ...
    def __call__(
        self, image: Any, output: PathLike | None = None, *, strength: float = 1, airlight: Airlight = None
    ) -> Any:
        """Dehaze an array, a tensor, a Pillow image or a file, and give back the same kind.

        A file is written to `output`, whose path is returned; without `output` it comes back as a
        Pillow image.
        """
        settings = Settings.of(strength, airlight)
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

    def outputs(self, image: Any, *, strength: float = 1, airlight: Airlight = None) -> Outputs[Any]:
        """final, coarse, transmission, airlight and detail, as float32 in sRGB.

        They are tensors laid out as `image` if that is one, and else H×W×C arrays.
        """
        settings = Settings.of(strength, airlight)
        named = [self.engine.named(self.judge(photo, settings)) for photo in _photos(image)]
        if arrays.is_tensor(image):
            return Outputs(*(arrays.stacked([each[name] for each in named], image) for name in Outputs._fields))
        return Outputs(**named[0])

    def judge(self, photo: Photo, settings: Settings) -> Scene:
        """Estimate the haze, without restoring anything yet."""
        pixels = photo.pixels
        scene = self.engine.judge(pixels, colour_space(pixels.dtype, pixels.shape[2], photo.metadata.profile))
        haze = scene.haze._replace(level=scene.haze.level * settings.strength)
        if settings.airlight is not None:
            haze = haze._replace(airlight=np.array(settings.airlight, np.float32).reshape(1, 3, 1, 1))
        return replace(scene, haze=haze)

    def reading(self, scene: Scene) -> Reading:
        t, _ = self.runtime.maps(scene.view, scene.haze)
        red, green, blue = scene.haze.airlight.mean((0, 2, 3)).tolist()
        return Reading((red, green, blue), float(t.mean()))

    def dehaze_photo(self, photo: Photo, settings: Settings) -> Photo:
        return photo.with_pixels(self.engine.dehaze(self.judge(photo, settings)))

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
