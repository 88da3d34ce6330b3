"""A scratch project with scripted agents."""
