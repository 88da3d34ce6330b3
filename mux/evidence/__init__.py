"""What a change does to the project's tests, read from git alone. Nothing here runs any code."""
