"""`drn dehaze` commands for a person to paste into a shell."""

import os
import re
import shlex
from collections.abc import Sequence

from drncli.inference.settings import Settings


def dehaze_command(inputs: Sequence[str], settings: Settings, model: str, subfolder: str = "") -> str:
    """Each strength and tone has its own output folder, so that trying another replaces no result."""
    folder = f"dehazed-{settings.strength:g}-{settings.tone}/{subfolder}"
    words = ["drn", "dehaze", *(f"./{name}" if name.startswith("-") else name for name in inputs), "-o", folder]
    words += ["--strength", f"{settings.strength:g}", "--tone", settings.tone]
    if settings.airlight is not None:
        words += ["--airlight", ",".join(f"{value:g}" for value in settings.airlight)]
    if model != "default":
        words += ["--model", model]
    return " ".join(map(for_powershell if os.name == "nt" else for_bash, words))


def for_bash(word: str) -> str:
    """Control codes and bytes outside the encoding would not survive a page or a clipboard, so they are spelled."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        letter if letter.isprintable() and letter not in "\\'!" else "".join(f"\\{b:03o}" for b in os.fsencode(letter))
        for letter in word
    )
    return f"$'{''.join(spelled)}'"


def for_powershell(word: str) -> str:
    """PowerShell takes curly quotes for straight ones."""
    return word if re.fullmatch(r"[\w./\\-]+", word) else "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
