"""Bytes to plain data and back: streams, text, sheets, RTTM, transcripts and manifests."""
