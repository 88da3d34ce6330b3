"""A file for each command, named after it. A name that is a Python keyword gets an underscore."""
