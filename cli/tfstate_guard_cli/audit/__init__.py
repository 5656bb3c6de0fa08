"""`tfstate-guard audit`: what a key once tracked, and left behind."""
