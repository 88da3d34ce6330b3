"""Landing by pull request: publishing, polling, and forwarding CI failures and comments."""
