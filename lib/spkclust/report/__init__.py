"""One HTML file about a clustering, and tables of its labels."""
