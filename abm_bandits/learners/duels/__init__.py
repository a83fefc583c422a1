"""Subsample duels."""
