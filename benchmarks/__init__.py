"""`make bench`. docs/dev/benchmarks.md has the method and the figures."""
