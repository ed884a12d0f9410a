"""What `drn detail-map` writes: the map, the sheet of every stage, or the arrays."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from drncli.data.example import fitted
from drncli.files.atomic import atomic_path
from drncli.images.plain import write_array
from drncli.inference.engine import Engine, Scene
from drncli.model.base import Outputs
from drncli.report.pictures import PANEL_SIDE, as_panel, labelled_sheet, visible_detail


def write_map(engine: Engine, scene: Scene, target: Path) -> None:
    write_array(visible_detail(engine.named(scene, ["detail"])["detail"])[0], target)


def write_sheet(engine: Engine, scene: Scene, target: Path) -> None:
    def panel(name: str, scene: Scene = scene) -> np.ndarray:  # One at a time bounds the memory.
        return as_panel(engine.named(scene, [name])[name])

    untouched = replace(scene, haze=scene.haze._replace(level=scene.haze.level * 0))
    detail, reach = visible_detail(fitted(engine.named(scene, ["detail"])["detail"], PANEL_SIDE))
    rows = [
        {
            "Input": panel("final", untouched),
            "Transmission t": panel("transmission"),
            "Airlight A": panel("airlight"),
        },
        {
            "Coarse (Eq. 2)": panel("coarse"),
            f"Detail (white is +{reach:.2g})": detail,
            "Final": panel("final"),
        },
    ]
    write_array(labelled_sheet(rows), target)


def write_arrays(engine: Engine, scene: Scene, target: Path) -> None:
    with atomic_path(target) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name in Outputs._fields:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, engine.named(scene, [name])[name])
