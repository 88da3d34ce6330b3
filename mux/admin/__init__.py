"""Setting up and maintaining a repository: init, doctor, gc, purge and the demo."""
