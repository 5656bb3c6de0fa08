"""What the user has taken out of the configuration, and so what an apply would destroy if it came back."""

import re


class Configuration:
    def __init__(self, cloud, key):
        self.cloud, self.key = cloud, key
        self.forgotten = {}  # Each role, with how many versions the key had once it was forgotten.
        self.removed = set()  # Also those whose destruction the user has since agreed to.

    def versions(self):
        return len(self.cloud.objects.get(self.key, ()))

    def forget(self, names):
        self.forgotten |= dict.fromkeys(names, self.versions())
        self.removed |= set(names)

    def saved(self, names, read_at):
        """A run that read the state before a forget writes those roles back itself, guard or no guard."""
        self.forgotten = {n: at for n, at in self.forgotten.items() if not (n in names and read_at < at)}

    def said_yes_to(self, prompt):
        named = set(re.findall(r"\w+", prompt.partition("DESTROYS")[2]))
        self.forgotten = {name: at for name, at in self.forgotten.items() if name not in named}

    def would_destroy(self, tracked):
        return set(tracked) & self.forgotten.keys() & self.cloud.roles
