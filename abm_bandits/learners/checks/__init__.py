"""The checks that every learner must pass."""
