"""Labels and turns as the files that users take away."""
