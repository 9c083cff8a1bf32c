"""A simulated plant, played to the real daemon and the real retrainer."""
