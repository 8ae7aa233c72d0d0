"""The probability that two groups of segments are the same speaker."""
