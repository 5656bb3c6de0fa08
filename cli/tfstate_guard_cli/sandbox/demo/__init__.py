"""Six stories, played through the sandbox."""
