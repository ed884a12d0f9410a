"""Remove haze from photos: ``Dehazer()(image)``."""

import os
from typing import TYPE_CHECKING, Any

from drncli.errors import DrnError

if TYPE_CHECKING:
    from drncli.inference.dehazer import Dehazer

__all__ = ["Dehazer", "DrnError"]

# Unless this is set before it is imported, onnxruntime stores a device ID and reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Imported on first use: it brings in the codecs, which `drn --help` cannot afford.
    if name == "Dehazer":
        from drncli.inference.dehazer import Dehazer

        return Dehazer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
