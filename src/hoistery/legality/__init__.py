"""Whether an edit keeps behaviour. Nothing here knows what pays."""
