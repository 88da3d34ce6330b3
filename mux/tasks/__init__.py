"""Tasks: adding, claiming, starting, stopping, resuming and dispatching them."""
