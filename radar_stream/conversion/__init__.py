"""Captures and trajectories in other formats. See docs/converting.md."""
