"""Scores results against the truth."""
