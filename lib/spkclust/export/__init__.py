"""Every file that is a view of a state, or of a stage's labels."""
