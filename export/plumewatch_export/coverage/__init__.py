"""How well a layout sees each source, and where detectors would do better. Start at `study`."""
