"""Bringing the stored configs of earlier releases up to date: a run's whole config, and the model's in weights.

A file's version is the one that it states, and 1 if it states none.
"""

from typing import Any, Final

VERSION: Final = 4

# The keys that each version added to a section or a kind of model, with the values that keep the earlier behaviour.
_ADDED: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "default": {"mobilenet": "small", "smoothing": 0, "detail_opacity": 1}
        | dict.fromkeys(("trim_bars", "local_colour", "detail_pooling", "tone"), False),
        "loss": dict.fromkeys(("texture", "chroma", "consistency", "dark_channel", "flatness"), 0),
        "haze": {"fog": 0, "pale": 0},
    },
    3: {"default": {"classifier": False}, "loss": {"blotches": 0, "presence": 0}},
    4: {"paper": {"residual": True}},
}
_FIRST_KINDS = {"room", "thin", "distance", "smog", "smoke", "night", "clear"}
# A run's config.yaml has always had these keys, and a file written by hand hardly has them all.
_RESOLVED = {"model": {"kind", "drn", "sdc", "widths"}, "loss": {"image"}, "haze": {"room"}, "train": {"log_every"}}


def migrated_model(model: dict[str, Any], version: int) -> dict[str, Any]:
    return _added_since(version, str(model.get("kind", "default"))) | model


def migrated_config(tree: dict[str, Any], resolved: bool) -> dict[str, Any]:
    """Keep the meaning of a run's `resolved` config. Any other file names what differs from the preset of today."""
    if (version := tree.get("version", 1)) not in range(1, VERSION):
        return tree
    tree = tree | {"version": VERSION} if "version" in tree else dict(tree)
    # A mix that weighs every kind of haze that its version had is whole, so later kinds stay out of it.
    if isinstance(haze := tree.get("haze"), dict) and (resolved or haze.keys() == _FIRST_KINDS):
        tree["haze"] = _added_since(version, "haze") | haze
    if resolved and isinstance(model := tree.get("model"), dict) and isinstance(loss := tree.get("loss"), dict):
        if version == 1 and model.get("kind") != "paper" and isinstance(image := loss.get("image"), int | float):
            loss = {"halo": image, "preview": image / 2, "detail": image / 100} | loss  # At first they followed it.
        tree |= {"model": migrated_model(model, version), "loss": _added_since(version, "loss") | loss}
    return tree


def is_resolved(tree: dict[str, Any]) -> bool:
    """Tell whether a file given as `--config` is a copy of a run's config, which carries no mark of that."""
    has_keys = (isinstance(tree.get(name), dict) and keys <= tree[name].keys() for name, keys in _RESOLVED.items())
    return "version" in tree and all(has_keys)


def _added_since(version: int, section: str) -> dict[str, Any]:
    later = (added.get(section, {}) for number, added in _ADDED.items() if number > version)
    return {key: value for keys in later for key, value in keys.items()}
