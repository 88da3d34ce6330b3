"""Many machines on one board: workers, and taking over the tasks of a lost machine."""
