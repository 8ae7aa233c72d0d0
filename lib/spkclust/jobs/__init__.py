"""Runners for a recipe's jobs."""
