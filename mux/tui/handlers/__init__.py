"""What the keys ask of the core. Each command talks on the screen, and waits in a thread."""
