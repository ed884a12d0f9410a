"""One module a format, each with `read` and, where the format can be written, `write`, which may return notes."""

import logging

# Their remarks on odd files would reach stderr without the file's name; real faults are raised.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
