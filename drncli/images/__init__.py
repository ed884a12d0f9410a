"""Still images as files: the only layer that touches their codecs."""
