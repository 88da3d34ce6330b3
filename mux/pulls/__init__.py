"""Pull requests: where they go, what a push adds, and following them until they are merged."""
