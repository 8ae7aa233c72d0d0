"""The local page for hearing and correcting a state."""
