"""Inequalities: their variables, the search for a counterexample, and the catalogue."""
