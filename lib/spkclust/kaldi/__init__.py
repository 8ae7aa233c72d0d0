"""Kaldi's specifiers, tables, model files and data folders: bytes to arrays and back."""
