"""The site file: its sections as types, and the loader that checks it."""
