"""Pull requests as a way to land: publishing, watching, and passing on what others say."""
