"""Decoded images kept for the next sample, up to a fixed amount of memory."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=tuple)


class Cache(Generic[Key, Value]):
    """Keeps the first values that fit, and the latest. Draws are uniform, so evicting would gain nothing."""

    def __init__(self, load: Callable[[Key], Value], megabytes: int) -> None:
        self._load, self._room = load, megabytes * 2**20
        self._kept: dict[Key, Value] = {}
        self._latest: dict[Key, Value] = {}

    def __getitem__(self, key: Key) -> Value:
        if (value := self._kept.get(key) or self._latest.get(key)) is None:
            value = self._load(key)
            self._latest = {key: value}
            if (size := sum(_sizes(value).values())) <= self._room:
                self._kept[key] = value
                self._room -= size
        return value


def _sizes(value: object) -> dict[int, int]:
    if isinstance(value, tuple):
        return {key: size for part in value for key, size in _sizes(part).items()}
    return {id(value): value.nbytes} if isinstance(value, np.ndarray) else {}
