"""Small helpers that know nothing about tasks."""
