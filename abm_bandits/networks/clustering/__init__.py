"""Clusters for a network that has none."""
