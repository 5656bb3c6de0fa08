"""Work that botocore and moto repeat for each session, client or request, done once. No answer changes."""

import functools
import gc

import botocore.hooks
import botocore.loaders
import botocore.regions
import botocore.session
import moto.core.responses
from moto.moto_server.werkzeug_app import DomainDispatcherApplication


def avoid_repeated_work():
    _replace(botocore.session, "create_loader", _sharing_loaders)
    _replace(botocore.regions, "EndpointProvider", _sharing_rules)
    _replace(botocore.hooks.EventAliaser, "_alias_event_name", _sharing_aliases)
    _replace(moto.core.responses, "method_names_from_class", functools.cache)
    _replace(DomainDispatcherApplication, "get_backend_for_host", functools.cache)
    # The models are millions of lasting objects, which the collector would walk again and again.
    gc.set_threshold(50_000, 20, 20)


def _replace(owner, name, wrap):
    setattr(owner, name, wrap(getattr(owner, name)))


def _sharing_loaders(create_loader):
    """Each command makes a session, and so does moto. Each would parse the service models again."""

    @functools.cache
    def shared(search_path):
        loader = create_loader(search_path)
        loader._search_paths = _Distinct(loader.search_paths)
        return loader

    return shared


class _Distinct(list):
    """boto3 appends its own folder for each session."""

    def append(self, path):
        if path not in self:
            super().append(path)


def _sharing_rules(provider):
    made = {}

    def shared(ruleset_data, partition_data, excluded_params=None):
        key = id(ruleset_data), id(partition_data), frozenset(excluded_params or ())
        if key not in made:
            # The data is kept too, so that nothing else gets its id.
            made[key] = provider(ruleset_data, partition_data, excluded_params), ruleset_data, partition_data
        return made[key][0]

    return shared


def _sharing_aliases(alias):
    """Every client has the default aliases, and would work each name out anew."""
    default = botocore.hooks.EventAliaser(None)
    return lambda _aliaser, name: alias(default, name)
