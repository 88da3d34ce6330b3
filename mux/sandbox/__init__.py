"""The sandbox in which a task's agent, set-up, check and hooks can run."""
