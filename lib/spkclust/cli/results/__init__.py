"""The commands that work on a recipe's result folder."""
