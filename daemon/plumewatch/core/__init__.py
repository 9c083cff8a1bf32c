"""Readings, commands and the time in; messages out. It opens nothing and reads no clock."""
