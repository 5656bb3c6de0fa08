"""The catalogue's lookups beside botocore's models."""

import botocore.session

from tfstate_guard.catalogue.known import CATALOGUE

MODELS = botocore.session.get_session()
LOOKUPS = {
    f"{name}-{number}": lookup for name, kind in CATALOGUE.items() for number, lookup in enumerate(kind.calls)
}


def model_of(lookup):
    return MODELS.get_service_model(lookup.service).operation_model(lookup.operation)


def example(shape, within=()):
    """A reply with every field present."""
    if within.count(shape.name) > 1:
        return None
    within = (*within, shape.name)
    match shape.type_name:
        case "structure":
            return {name: example(member, within) for name, member in shape.members.items()}
        case "list":
            return [example(shape.member, within)]
        case "map":
            return {"key": example(shape.value, within)}
    return shape
