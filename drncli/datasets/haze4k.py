"""What Haze4K's files say beyond their pairing."""

import re
import zlib
from collections import Counter
from dataclasses import replace

from drncli.datasets.matching import Index, PairSet

_ID_AIRLIGHT_BETA = re.compile(r"[0-9]+_([01]\.[0-9]+)_([0-2](?:\.[0-9]+)?)")


def as_haze4k(found: PairSet, transmissions: Index | None) -> PairSet | None:
    """The set with its A, t and scenes, or None if it is not named as Haze4K is.

    Each scene is hazed four times under four ids, so a scene is known by its truth's bytes.
    """
    haze = []
    for pair in found.pairs:
        fields = _ID_AIRLIGHT_BETA.fullmatch(pair.hazy.stem)
        if not fields or float(fields[1]) > 1:
            return None
        haze.append((float(fields[1]), float(fields[2])))
    if all(beta <= 1 for _, beta in haze):  # OTS has the same fields, and others have A last.
        return None
    try:
        sizes = {pair.clear: pair.clear.stat().st_size for pair in found.pairs}
        counts = Counter(sizes.values())
        contents = {path: (size, counts[size] > 1 and zlib.crc32(path.read_bytes())) for path, size in sizes.items()}
    except OSError:  # Whatever uses the file will name its fault.
        return None
    scenes: dict[tuple[int, int], str] = {}
    pairs = []
    for pair, (airlight, beta) in zip(found.pairs, haze, strict=True):
        maps = transmissions.truths(pair.name) if transmissions else []
        scene = scenes.setdefault(contents[pair.clear], pair.scene)
        t = maps[0] if len(maps) == 1 else None
        pairs.append(replace(pair, scene=scene, transmission=t, airlight=airlight, beta=beta))
    return replace(found, pairs=pairs)
