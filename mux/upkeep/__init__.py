"""Setting up, cleaning up and removing mux in a repository: `init`, `gc` and `purge`."""
