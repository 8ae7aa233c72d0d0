"""Running recipes, and what they call to run their jobs."""
