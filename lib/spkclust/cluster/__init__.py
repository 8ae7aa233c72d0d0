"""From vectors to speaker labels: the default method, and a package for each paper."""
