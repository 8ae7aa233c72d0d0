"""Scores, and the papers' experiments."""
