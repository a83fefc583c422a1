"""Reading a sales log."""
