"""Many machines that share one board."""
