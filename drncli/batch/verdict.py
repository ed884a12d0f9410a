"""What became of a picture, and the note that says why."""

from enum import Enum, auto

from drncli.images.masks import blocking_note
from drncli.inference.settings import Settings


class Verdict(Enum):
    DEHAZED = auto()
    CLEAR = auto()  # No haze was found, and nothing changed.
    MASKED = auto()  # The mask lets no visible correction through.


def judge(found: bool, changed: bool, settings: Settings) -> tuple[Verdict, list[str]]:
    """`found` says whether the model found haze, and `changed` whether the result's pixels differ."""
    if note := blocking_note(settings.mask):
        return Verdict.MASKED, [note]
    if found:
        return Verdict.DEHAZED, []
    if changed:
        return Verdict.DEHAZED, [f"no haze was found in it, but {' and '.join(settings.steering())} changed it"]
    if settings.force:
        return Verdict.CLEAR, ["no haze was found in it, and --force changed nothing"]
    return Verdict.CLEAR, ["no haze was found in it. A strength above 1 or below 0 still acts on it, and --force may"]
