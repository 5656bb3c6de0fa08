"""Which states track an object."""
