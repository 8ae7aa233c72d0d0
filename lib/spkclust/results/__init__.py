"""A recipe's result folder: its exports, the corrections that reach them, and its audit and split."""
