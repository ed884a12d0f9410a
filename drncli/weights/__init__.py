"""Weights on disk: our own format, and the ImageNet networks that training borrows."""
