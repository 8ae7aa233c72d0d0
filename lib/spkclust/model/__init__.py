"""A model as a whole: its embedder, backend and calibration, and where they come from."""
