"""Agent profiles, and the readers of what agents signal and show."""
