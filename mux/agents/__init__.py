"""Agent profiles, launching, and parsers of agents' hooks, logs and screens."""
