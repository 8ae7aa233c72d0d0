"""Decoding, resampling, and folders and lists of recordings."""
