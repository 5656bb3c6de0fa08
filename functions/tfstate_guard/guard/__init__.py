"""One guarded bucket, and the work that its events and its sweep bring."""
