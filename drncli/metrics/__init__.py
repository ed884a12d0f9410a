"""Scores, with and without a truth."""
