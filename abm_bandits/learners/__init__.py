"""Policies and scopes. They know nothing of Mesa or of any world."""
