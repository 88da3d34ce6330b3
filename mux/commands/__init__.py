"""Each use case once, for all front ends.

The TUI loads these modules before its first frame, for their guards. So a command imports the
larger parts of the core inside its function.
"""
