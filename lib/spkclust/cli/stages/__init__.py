"""The stages from audio to labels, which pass Kaldi's files."""
