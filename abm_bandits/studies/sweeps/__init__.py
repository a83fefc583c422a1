"""A grid of studies."""
