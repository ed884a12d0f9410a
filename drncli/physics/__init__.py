"""The optics of haze, and filters that follow the edges of an image."""
