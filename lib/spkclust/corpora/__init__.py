"""NIST's corpora as they are shipped, and stand-ins for them."""
