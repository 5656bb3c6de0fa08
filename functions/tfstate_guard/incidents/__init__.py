"""Building an incident, recording it, and telling when it is over."""
