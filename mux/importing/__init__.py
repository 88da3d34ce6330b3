"""Makes cards of the task lists that people and other tools write."""
