"""What the user has taken out of the configuration, and so what an apply would destroy if it came back."""

import re

from tests.support.world import md5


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
        """A deposed role has its successor's address, and a key that is made from its own name."""
        listed = re.findall(r"aws_iam_role\.(\w+)(?: \(deposed (\w+)\))?", prompt.partition("DESTROYS")[2])
        named = {deposed or name for name, deposed in listed}
        self.forgotten = {n: at for n, at in self.forgotten.items() if not {n, md5(n.encode())[:8]} & named}

    def would_destroy(self, tracked):
        return set(tracked) & self.forgotten.keys() & self.cloud.roles
