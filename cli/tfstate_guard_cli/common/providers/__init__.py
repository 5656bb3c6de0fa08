"""Asking any provider whether an object exists. Only addresses and statuses come back."""
