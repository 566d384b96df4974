"""Helpers that every package may use: validation, errors, compilation and text."""
