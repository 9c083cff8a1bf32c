"""Everything that Plumewatch publishes, as frozen types. Docstrings reach the JSON Schemas."""
