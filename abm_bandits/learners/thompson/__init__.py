"""Policies that play the arm with the best draw from a belief."""
