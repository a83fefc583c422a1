"""Buyers, neighborhoods, sellers and police: their traits, and the two ways of calling them."""
