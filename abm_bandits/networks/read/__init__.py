"""Networks from files and Python objects."""
