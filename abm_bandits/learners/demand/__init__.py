"""`demand`, which fits a falling demand curve."""
