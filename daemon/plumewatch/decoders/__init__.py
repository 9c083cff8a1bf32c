"""Bytes in, readings out. Nothing here opens a socket or reads a clock."""
