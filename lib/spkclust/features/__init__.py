"""From audio to feature frames."""
