"""The guard's own clients, with every call recorded and open to interference."""

from tfstate_guard.aws import Clients


class WatchedClients(Clients):
    def __init__(self):
        super().__init__()
        self.calls, self.before, self.after = [], [], []
        self.session.events.register("provide-client-params", self._before)
        self.session.events.register("after-call", self._after)

    def reset(self):
        for watched in (self.calls, self.before, self.after):
            watched.clear()

    def _before(self, model, params, **_):
        for hook in list(self.before):
            hook(model.name, params)
        self.calls.append((model.name, dict(params)))

    def _after(self, model, **_):
        for hook in list(self.after):
            hook(model.name)
