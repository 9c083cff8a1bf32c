"""Test leaks on one layout, and how a model's answers to them are graded and drawn."""
