"""From a sales log to demand and prices."""
