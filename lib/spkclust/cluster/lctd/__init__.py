"""Locality constrained transitive distance clustering, as published."""
