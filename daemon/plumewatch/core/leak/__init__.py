"""Frames to leak alarms: backgrounds and wind, a model's evidence, then the decision."""
