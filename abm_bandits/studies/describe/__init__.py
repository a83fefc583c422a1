"""What a world is like before any learner acts."""
