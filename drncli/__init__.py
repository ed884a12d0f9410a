"""Remove haze from photos and video: ``Dehazer()(image)``."""

import os
from typing import TYPE_CHECKING, Any

from drncli.errors import DrnError, DrnWarning

if TYPE_CHECKING:
    from drncli.api import Dehazer

__all__ = ["Dehazer", "DrnError", "DrnWarning"]

# Unless this is set before it is imported, onnxruntime stores a device ID and reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Imported on first use: it brings in the codecs, which `drn --help` cannot afford.
    if name == "Dehazer":
        from drncli.api import Dehazer

        return Dehazer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
