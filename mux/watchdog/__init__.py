"""Follows each run's status and context use, and compacts it."""
