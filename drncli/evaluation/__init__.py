"""Scoring models and predictions on a set."""
