"""From the samples of a segment to its vector, with an i-vector model or a network."""
