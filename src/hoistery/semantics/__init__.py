"""What ops mean: one file a dialect, and users' declarations."""
