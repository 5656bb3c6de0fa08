"""`doctor`: what silently disarms a guard."""
