"""Bundles, and running the graphs in them."""
