"""Remove haze from photos: ``Dehazer()(image)``."""

from typing import TYPE_CHECKING, Any

from drncli.errors import DrnError

if TYPE_CHECKING:
    from drncli.inference.dehazer import Dehazer

__all__ = ["Dehazer", "DrnError"]


def __getattr__(name: str) -> Any:
    # Imported on first use: it brings in torch, which `drn --help` cannot afford.
    if name == "Dehazer":
        from drncli.inference.dehazer import Dehazer

        return Dehazer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
