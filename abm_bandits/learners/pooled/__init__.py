"""`pooled`, which shares what clusters learn."""
