"""All that knows how earlier releases stored a state."""
