"""The commands that fill, ask and correct a state."""
