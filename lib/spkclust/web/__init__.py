"""The review page: its server, what it shows and what it can do."""
