"""Time each interface beside its own floor, in the same run."""

import argparse
import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import tifffile
from common import DRN, clear_photo, hazed, measured, noisy, print_table
from PIL import Image
from video import write_clip

from drncli import Dehazer
from drncli.images.arrays import resized
from drncli.images.formats import Format
from drncli.images.icc import from_cicp, srgb_to_linear
from drncli.images.in_memory import from_array
from drncli.images.plain import read_rgb, write_array
from drncli.images.reading import read_photo
from drncli.images.writing import Encoding, write_photo
from drncli.inference.cores import cores
from drncli.inference.settings import Settings
from drncli.video.transcoding import transcode

QUALITY = 92
PILLOW = "Pillow decodes and encodes"
Row = tuple[str, str, float, float, float | None]  # the work, its floor, their seconds, and peak memory in GB


def at_size(photo: np.ndarray, width: int, height: int) -> np.ndarray:
    """Reduce a larger photo, and extend a smaller one by mirroring. Enlarging it would make the codecs' work easy."""
    if (scale := max(height / photo.shape[0], width / photo.shape[1])) < 1:
        photo = resized(photo, *(math.ceil(side * scale) for side in photo.shape[:2]))
    extra = [(0, max(0, wanted - side)) for wanted, side in zip((height, width, 3), photo.shape, strict=True)]
    return np.pad(photo, extra, "symmetric")[:height, :width]


def write_dng(pixels: np.ndarray, path: Path) -> None:
    rows, columns = np.indices(pixels.shape[:2])
    mosaic = srgb_to_linear(pixels[rows, columns, rows % 2 + columns % 2] / 255) * 65535
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tifffile.imwrite(path, mosaic.astype(np.uint16), photometric="cfa", extratags=tags, metadata=None)


def write_jpeg(pixels: np.ndarray, path: Path, profile: bytes | None = None) -> None:
    Image.fromarray(pixels).save(path, quality=QUALITY, icc_profile=profile)


FORMATS: dict[str, tuple[str, Callable[[np.ndarray, Path], None]]] = {
    "16-bit TIFF": (".tif", lambda pixels, path: write_array(pixels * np.uint16(257), path)),
    "PNG": (".png", write_array),
    "HEIC": (".heic", write_array),
    "AVIF": (".avif", write_array),
    "raw": (".dng", write_dng),
}


class Bench:
    def __init__(self, scratch: Path, real: Path | None, repeats: int, quick: bool) -> None:
        self.scratch, self.real, self.repeats, self.quick = scratch, real, repeats, quick
        self.dehazer = Dehazer()

    def hazy_photos(self, width: int, height: int, count: int) -> list[np.ndarray]:
        """Return up to `count` pictures. Real ones in which no haze is found are passed over, as drn copies those."""
        if self.real is None:
            made = (hazed(clear_photo(number, width, height)) for number in range(count))
            return [noisy(photo, 2, np.random.default_rng(0)) for photo in made]
        engine, photos = self.dehazer.engine, []
        for path in sorted(self.real.iterdir()):
            pixels = at_size(read_rgb(path), width, height)
            if engine.estimate(engine.prepare(from_array(pixels), Settings()), Settings()).found:
                photos.append(pixels)
            if len(photos) == count:
                break
        return photos or sys.exit(f"{self.real}: no haze was found in any of its photos")

    def fastest(self, work: Callable[[], object]) -> float:
        times = []
        for _ in range(self.repeats):
            began = time.perf_counter()
            work()
            times.append(time.perf_counter() - began)
        return min(times)

    def command(self, *arguments: object) -> tuple[float, float]:
        return min(measured([*DRN, *arguments]) for _ in range(self.repeats))

    def dehaze(self, source: Path, *options: str) -> tuple[float, float]:
        return self.command("dehaze", source, "-o", self.scratch / "out", "--overwrite", *options)

    def photos(self, size: tuple[int, int], count: int, suffix: str = ".jpg", write: Callable = write_jpeg) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        size, count = ((160, 120), 1) if self.quick else (size, count)
        distinct = self.hazy_photos(*size, min(count, 4))
        for number in range(count):
            if number < len(distinct):
                write(distinct[number], folder / f"{number}{suffix}")
            else:
                os.link(folder / f"{number % len(distinct)}{suffix}", folder / f"{number}{suffix}")
        return folder

    def pillow(self, folder: Path) -> float:
        def work() -> None:
            for path in folder.iterdir():
                with Image.open(path) as image:
                    image.save(self.scratch / "floor.jpg", quality=QUALITY)

        return self.fastest(work)

    def jpegs(self, label: str, size: tuple[int, int], count: int) -> Row:
        return label, PILLOW, self.pillow(folder := self.photos(size, count)), *self.dehaze(folder)

    @cached_property
    def twenty(self) -> tuple[Path, float, float, float]:
        """Twenty JPEGs of 12 MP, with Pillow's seconds, and drn's seconds and memory."""
        return (folder := self.photos((4000, 3000), 20)), self.pillow(folder), *self.dehaze(folder)

    def small(self) -> Iterator[Row]:
        yield self.jpegs("100 JPEGs of 0.15 MP", (480, 320), 100)

    def medium(self) -> Iterator[Row]:
        yield self.jpegs("100 JPEGs of 2 MP", (1632, 1224), 100)

    def single(self) -> Iterator[Row]:
        yield self.jpegs("One of 12 MP", (4000, 3000), 1)
        yield self.jpegs("One of 48 MP", (8000, 6000), 1)

    def large(self) -> Iterator[Row]:
        yield "20 JPEGs of 12 MP", PILLOW, *self.twenty[1:]

    def rawtherapee(self) -> Iterator[Row]:
        """RawTherapee runs once, with nothing but its haze removal switched on. The row needs it installed."""
        if program := shutil.which("rawtherapee-cli"):
            folder, _, seconds, memory = self.twenty
            (profile := self.scratch / "dehaze.pp3").write_text("[Dehaze]\nEnabled=true\nStrength=50\n")
            output = tempfile.mkdtemp(dir=self.scratch)
            theirs, _ = measured([program, "-o", output, "-p", profile, f"-j{QUALITY}", "-c", *folder.iterdir()])
            yield "20 JPEGs of 12 MP", "RawTherapee's haze removal", theirs, seconds, memory

    def variants(self) -> Iterator[Row]:
        folder, floor, seconds, _ = self.twenty
        yield "The same with --detail 0", PILLOW, floor, *self.dehaze(folder, "--detail", "0")
        wide = self.photos((4000, 3000), 20, write=partial(write_jpeg, profile=from_cicp(12, 13)))
        yield "The same in Display P3", "drn in sRGB", seconds, *self.dehaze(wide)
        page = self.scratch / "preview.html"
        yield "drn preview of the same", "drn dehaze", seconds, *self.command("preview", folder, "-o", page)
        arrays = [read_photo(path).pixels for path in sorted(folder.iterdir())]
        on_arrays = self.fastest(lambda: [*map(self.dehazer, arrays)])
        yield "Dehazer() on their arrays", "drn dehaze", seconds, on_arrays, None

    def formats(self) -> Iterator[Row]:
        def codec(folder: Path) -> None:
            for path in folder.iterdir():
                kind = Format.TIFF if path.suffix == ".dng" else None
                write_photo(read_photo(path), self.scratch / f"floor{path.suffix}", Encoding(kind, strip_metadata=True))

        for name, count in [*((name, 4) for name in FORMATS), ("PNG", 20)]:
            folder = self.photos((3000, 2000), count, *FORMATS[name])
            floor = self.fastest(partial(codec, folder))
            yield f"{count} of 6 MP, {name}", "drn's codec decodes and encodes", floor, *self.dehaze(folder)

    def video(self) -> Iterator[Row]:
        count, source = 4 if self.quick else 150, self.scratch / "clip.mp4"
        write_clip(source, 0, *((64, 48) if self.quick else (1920, 1080)), count, 3)

        def encoded_again(shape, frames):
            shape.changed = True  # or the clip would be copied
            yield from frames

        floor = self.fastest(lambda: transcode(source, self.scratch / "floor.mp4", Encoding(), encoded_again))
        yield f"{count} frames of 1080p H.264", "Transcoding", floor, *self.dehaze(source)

    def stream(self) -> Iterator[Row]:
        count = 4 if self.quick else 150
        [scene] = self.hazy_photos(1280 + count, 720, 1)
        self.dehazer(scene)  # This loads the compiled loops.

        def pan(fps: int) -> None:
            for _ in self.dehazer.stream((scene[:, n : n + 1280] for n in range(count)), fps):
                pass

        # At 10 frames a second no estimate is carried to the next frame, as in busy footage.
        for label, fps in (("a calm pan", 30), ("each estimated", 10)):
            work = f"Dehazer.stream, {count} frames of 720p, {label}"
            yield work, "A camera at 30 frames a second", count / 30, self.fastest(partial(pan, fps)), None

    def maps(self) -> Iterator[Row]:
        [photo] = (folder := self.photos((4000, 3000), 1, ".png", write_array)).iterdir()
        floor, _ = self.dehaze(folder)
        for options in ([], ["--sheet"], ["--arrays"]):
            seconds = self.command("detail-map", photo, *options, "-o", self.scratch / "maps", "--overwrite")
            yield " ".join(["drn detail-map", *options, "of a 12 MP PNG"]), "drn dehaze", floor, *seconds

    def sets(self) -> Iterator[Row]:
        count, frames, sets = 2 if self.quick else 40, self.scratch / "nyu", self.scratch / "sets"
        frames.mkdir()
        for number in range(count):
            write_array(clear_photo(number, 640, 480), frames / f"{number}.jpg")
            write_array(
                np.linspace(255, 25, 480, dtype=np.uint8).repeat(640).reshape(480, 640), frames / f"{number}.png"
            )
        seconds = measured([*DRN, "prepare", frames, "-o", sets, "--recipe", "its", "--per-frame", "4"])
        made = [read_photo(path) for path in sets.rglob("*.png")]
        floor = self.fastest(lambda: [write_array(each.pixels, self.scratch / "floor.png") for each in made])
        yield f"drn prepare of {4 * count} pairs", "Encoding its files", floor, *seconds
        floor, _ = self.dehaze(sets / "ITS/hazy")
        yield "drn evaluate of the same", "drn dehaze", floor, *self.command("evaluate", "--split", sets / "ITS")

    def export(self) -> Iterator[Row]:
        if not self.quick:
            floor, _ = measured([sys.executable, "-c", "import torch.onnx, torch._dynamo, onnxscript"])
            seconds = measured([*DRN, "export", "-o", self.scratch / "drn.onnx"])
            yield "drn export", "Importing torch's exporter", floor, *seconds


PARTS = ("small", "medium", "single", "large", "rawtherapee", "variants", "formats")
PARTS += ("video", "stream", "maps", "sets", "export")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the rows to time")
    parser.add_argument("--photos", type=Path, help="a folder of real hazy photos, in place of made-up pictures")
    parser.add_argument("--repeats", type=int, default=2, help="the fastest counts")
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.photos, 1 if arguments.quick else arguments.repeats, arguments.quick)
        bench.dehaze(bench.photos((1200, 900), 1))  # The first large photo after an install compiles the loops.
        rows = [
            [work, floor, f"{least:.2f}", f"{seconds:.2f}", f"{seconds / least:.2f}", f"{memory:.2f}" if memory else ""]
            for part in arguments.only
            for work, floor, least, seconds, memory in getattr(bench, part)()
        ]
    print_table(f"On {cores()} cores", ["Work", "Floor", "Floor (s)", "drn (s)", "Ratio", "Peak (GB)"], rows)


if __name__ == "__main__":
    main()
