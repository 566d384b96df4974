"""The exact solution of a known model: its gain, bias, structure and diameter."""
