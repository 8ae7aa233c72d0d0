"""From feature frames to i-vectors."""
