"""Many machines on one board: working for it, and going on when one is lost."""
