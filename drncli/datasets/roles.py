"""What the name of a folder or a file says about its images: hazy, clear, or a map."""

import re
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

_HAZE = "haz[ey]|hazed|fog|foggy|smog|smoggy|smok[ey]|mist|misty"
_FILLER = re.compile(r"im(g|age)s?|photos?|pics?|pictures?|frames?|rgb|data|set|[io]ts|(in|out)door|train|test|val")
# Within a lower-case file name.
HAZY_WORD = re.compile(rf"(?<![a-z])({_HAZE}|input)(?![a-z]|[_ -]free)")
CLEAR_WORD = re.compile(rf"(?<![a-z])(gt|clear|clean|target|label|(ground[_ -]?)?truth|({_HAZE})[_ -]?free)(?![a-z])")


class Role(Enum):
    """Patterns for a folder's name, the surest first."""

    HAZY = (_HAZE, "inputs?|synthetic|degraded|lq|cloudy?", "in")
    CLEAR = (
        f"gts?|clear|clean|(ground)?truths?|({_HAZE})free|(no|non|without)({_HAZE})",
        "targets?|originals?|ref|references?|hq",
        "labels?",
    )
    TRANSMISSION = ("trans|transmission",)
    DEPTH = ("depths?",)


def words(name: str) -> list[str]:
    """`HazyImages`, `Hazy Images` and `hazy_images` have the same words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def folders_for(role: Role, folders: Iterable[Path]) -> list[Path]:
    """Those with the surest names for the role."""
    gists = {folder: _gist(folder.name) for folder in folders}
    for pattern in role.value:
        if found := [folder for folder, gist in gists.items() if re.fullmatch(pattern, gist)]:
            return found
    return []


def is_hazy_folder(name: str) -> bool:
    """Whether the name leaves no doubt, as `input` does."""
    return bool(re.fullmatch(_HAZE, _gist(name)))


def _gist(name: str) -> str:
    return re.sub(r"im(g|age)s$", "", "".join(word for word in words(name) if not _FILLER.fullmatch(word)))
