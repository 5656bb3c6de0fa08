"""The id that brings an object back into a state, in an `import` block. Pure."""

from contextlib import suppress

from tfstate_guard.catalogue import entry_for
from tfstate_guard.catalogue.attributes import fields_in, members_of, text_of
from tfstate_guard.catalogue.template import attributes_in, fill
from tfstate_guard.state.model import Details, StateObject
from tfstate_guard.state.secret_values import own_values
from tfstate_guard.state.secrets import reveals


def import_id(object: StateObject, details: Details) -> str | None:
    """None if the object can't be imported, or only by a secret."""
    found = None if object.secrets.shown_by(object.plain_id) else _import_id(object, details)
    if found is None or object.secrets.shown_by(found) or reveals(found, own_values(object.type, details)):
        return None
    return found


def _import_id(object: StateObject, details: Details) -> str | None:
    """For a type outside the catalogue, its id: the usual form."""
    if not object.remote:
        return None
    if (kind := entry_for(object.type)) is None:
        return object.id if object.plain_id else None
    attributes = {"id": object.id} | fields_in(details.attributes)
    for template in kind.import_ids:
        values = {
            name: text_of(attributes.get(name)) or "_".join(members_of(attributes, name))
            for name in attributes_in(template)
        }
        with suppress(KeyError):
            return fill(template, values)
    return None
