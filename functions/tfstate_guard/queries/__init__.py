"""Questions about a bucket, for the commands. They only read, and print nothing."""
