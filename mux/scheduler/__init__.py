"""Chooses which tasks start, within the slots, the memory and the budgets."""
