"""A leak model for one site, and its comparison with the built-in one. Start at `methods`."""
