"""Remarks and graphs, as text, JSON, DOT and HTML."""
