"""The day, over a block of learners and runs: arrivals, outcomes, benchmarks and regret."""
