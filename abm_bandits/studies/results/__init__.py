"""A finished study: its tables, verdict and report."""
