"""`subscribe`, `unsubscribe` and `subscriptions`: who hears from a guard."""
