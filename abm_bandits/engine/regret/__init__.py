"""The benchmarks that regret is measured against."""
