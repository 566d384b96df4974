"""Gain intervals and safe policies from a log of transitions."""
