"""Every write to a state or its locks."""
