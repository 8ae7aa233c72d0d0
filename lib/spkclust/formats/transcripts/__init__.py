"""Transcripts: JSON of the usual transcribers, SRT, WebVTT and CTM in; JSON, SRT, WebVTT and dialogue out."""
