"""Bringing the stored configs of earlier releases up to date: a run's whole config, and the model's in weights."""

from typing import Any, Final

VERSION: Final = 2

# What version 1 meant by leaving a key out.
_MODEL_1 = {"mobilenet": "small", "smoothing": 0, "detail_opacity": 1}
_MODEL_1 |= dict.fromkeys(("trim_bars", "local_colour", "detail_pooling", "tone"), False)
_HAZE_1 = {"fog": 0, "pale": 0}


def migrated_model(model: dict[str, Any], version: int) -> dict[str, Any]:
    return _MODEL_1 | model if version == 1 and model.get("kind") != "paper" else model


def migrated_config(tree: dict[str, Any]) -> dict[str, Any]:
    if tree.get("version") != 1 or not all(isinstance(tree.get(name), dict) for name in ("model", "loss", "haze")):
        return tree
    model, loss = migrated_model(tree["model"], 1), tree["loss"]
    if model.get("kind") != "paper":  # These had no keys, and followed the image's weight.
        image = loss.get("image", 1)
        loss = {"halo": image, "preview": image / 2, "detail": image / 100} | loss
    return tree | {"version": VERSION, "model": model, "loss": loss, "haze": _HAZE_1 | tree["haze"]}
