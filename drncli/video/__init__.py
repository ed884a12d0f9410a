"""Video, through the optional PyAV."""

from importlib.util import find_spec

from drncli.errors import MissingExtraError

if find_spec("av") is None:
    raise MissingExtraError("video", "video")
