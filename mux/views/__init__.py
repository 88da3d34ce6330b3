"""Read models: what the front ends show."""
