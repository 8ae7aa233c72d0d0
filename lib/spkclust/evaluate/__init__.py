"""Scores, experiment protocols, plots and the report."""
