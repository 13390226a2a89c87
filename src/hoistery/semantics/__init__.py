"""What ops mean: the built-in descriptions, by dialect, and users' declarations."""
