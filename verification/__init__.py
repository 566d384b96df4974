"""Checks of claims, coverage, sets and runs."""
