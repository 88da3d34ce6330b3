"""Each use case once, for all front ends: its input, guard, permission and result."""
