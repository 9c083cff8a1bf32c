"""Simulated sites, weather, releases and instruments. Start at `scenario.simulate`."""
