"""Trains surrogates, keeps them accurate, and compares the ways of doing so."""
