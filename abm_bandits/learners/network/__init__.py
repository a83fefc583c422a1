"""`network`, which sees the links."""
