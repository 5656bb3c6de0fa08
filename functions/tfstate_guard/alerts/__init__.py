"""What the guard tells people and machines, and its way to SNS."""
