"""Turns a goal into cards, with an agent as the planner."""
