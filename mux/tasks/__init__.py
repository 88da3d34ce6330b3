"""Cards: adding, editing, claiming and importing them, and who may do what."""
