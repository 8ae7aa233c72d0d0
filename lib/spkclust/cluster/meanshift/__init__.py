"""PLDA mean shift and its incremental form, as published."""
