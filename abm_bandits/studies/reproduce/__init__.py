"""The thesis's experiments beside its published figures."""
