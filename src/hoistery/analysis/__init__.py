"""Facts about a program. Nothing here edits it."""
