"""From a real sales log to prices."""
