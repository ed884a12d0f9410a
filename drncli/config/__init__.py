"""Typed settings for models and training."""
