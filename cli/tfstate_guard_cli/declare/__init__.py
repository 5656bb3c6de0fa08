"""`tfstate-guard expect` and `allow`: saying beforehand what will leave a state."""
