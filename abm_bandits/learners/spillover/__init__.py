"""The learner that users name "network". In code, a network is always the graph."""
