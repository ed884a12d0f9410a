"""Loops over the pixels of large images, compiled by numba. Importing one compiles it, or loads it from the cache."""
