"""Work that botocore and moto repeat for each session, client or request, done once. No answer changes."""

import functools
import gc

import botocore.hooks
import botocore.loaders
import botocore.regions
import botocore.session
import botocore.utils
import moto.core.responses
import moto.sqs.models
from moto.core.serialize import DEFAULT_ALIAS_PROVIDERS, AttributePicker
from moto.dynamodb.parsing.ast_nodes import DepthFirstTraverser, Node
from moto.moto_server.werkzeug_app import DomainDispatcherApplication


def avoid_repeated_work():
    _replace(botocore.session, "create_loader", _sharing_loaders)
    _replace(botocore.regions, "EndpointProvider", _sharing_rules)
    _replace(botocore.hooks.EventAliaser, "_alias_event_name", _sharing_aliases)
    _replace(moto.core.responses, "method_names_from_class", functools.cache)
    _replace(DomainDispatcherApplication, "get_backend_for_host", functools.cache)
    _replace(botocore.utils, "_parse_timestamp_with_tzinfo", functools.lru_cache(1000))
    _replace(moto.core.responses, "camelcase_to_underscores", functools.cache)
    _replace(moto.sqs.models, "camelcase_to_underscores", functools.cache)
    _replace(AttributePicker, "get_possible_keys", _remembering_aliases)
    _replace(DepthFirstTraverser, "traverse_node_recursively", _remembering_kinds)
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


def _remembering_aliases(possible_keys):
    """moto works out the names that a field may have for each field of each answer."""

    def remembered(picker, context):
        shape = context.shape
        if (
            shape is None
            or picker.alias_providers is not DEFAULT_ALIAS_PROVIDERS
            or hasattr(context.obj, "Meta")
        ):
            return possible_keys(picker, context)
        known = vars(shape).setdefault("possible_keys", {})
        key = context.key, context.obj.__class__, getattr(shape, "parent", None)
        if key not in known:
            known[key] = tuple(possible_keys(picker, context))
        return known[key]

    return remembered


def _remembering_kinds(_traverse):
    """moto walks each update expression ten times, and asks at each node which kinds the walk is for."""
    is_a_node, is_processed = functools.cache(lambda kind: issubclass(kind, Node)), {}

    def traverse(walk, node, child_id=-1):
        if not is_a_node(type(node)):
            return node
        parent, kinds = node.parent, (type(walk), type(node))
        for position, child in enumerate(node.children or ()):
            walk.pre_processing_of_child(node, position)
            traverse(walk, child, position)
        if kinds not in is_processed:
            is_processed[kinds] = isinstance(node, walk.nodes_to_be_processed())
        if is_processed[kinds]:
            node = walk.process(node)
            node.parent = parent
            if parent:
                parent.children[child_id] = node
        return node

    return traverse
