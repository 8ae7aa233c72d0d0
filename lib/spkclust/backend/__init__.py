"""Projection and PLDA: the space in which i-vectors are compared."""
