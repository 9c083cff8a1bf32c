"""Runs a surrogate on frames, and holds it to its references."""
