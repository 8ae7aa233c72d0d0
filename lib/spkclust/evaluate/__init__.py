"""Scores, the papers' protocols, and plots."""
