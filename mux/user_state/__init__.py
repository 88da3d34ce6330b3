"""What one user's repositories share on this machine. Each board stays in its own repository."""
