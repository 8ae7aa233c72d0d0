"""NIST's corpora, and stand-ins for them."""
