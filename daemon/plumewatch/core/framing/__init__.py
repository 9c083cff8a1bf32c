"""Places readings in frames by their own stamps, whatever the devices' clocks do."""
