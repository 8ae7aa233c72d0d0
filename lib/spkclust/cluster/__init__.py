"""From vectors to speaker labels."""
