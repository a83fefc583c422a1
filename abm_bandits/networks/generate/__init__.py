"""Networks that are drawn from a seed."""
