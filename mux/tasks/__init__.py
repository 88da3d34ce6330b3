"""A card's life: add, claim, start, stop, resume and dispatch."""
