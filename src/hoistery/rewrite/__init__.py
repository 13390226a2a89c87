"""The edits that passes share."""
