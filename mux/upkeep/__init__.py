"""Moving into a repository, keeping it tidy, and moving out: `init`, `gc` and `purge`."""
