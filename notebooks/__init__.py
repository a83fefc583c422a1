"""The teaching notebooks."""
