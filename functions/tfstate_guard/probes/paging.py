"""The way to a reply's next page. botocore's paginators can't say if there is one without fetching it."""

import functools
from collections.abc import Mapping
from typing import Any

import botocore.session
import jmespath
from botocore.exceptions import DataNotFoundError

from tfstate_guard.catalogue.entry import Lookup

_models = functools.cache(botocore.session.get_session)


@functools.cache
def tokens_of(lookup: Lookup) -> dict[str, str]:
    """Each parameter that asks for the next page, with the path of its value in a reply."""
    if lookup.next_page:
        return {lookup.next_page: lookup.next_page}
    try:
        config: Any = _models().get_paginator_model(lookup.service).get_paginator(lookup.operation)
    except (DataNotFoundError, ValueError):
        return {}
    names, paths = config["input_token"], config["output_token"]
    return {names: paths} if isinstance(names, str) else dict(zip(names, paths, strict=True))


def next_page(lookup: Lookup, page: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters to add, or nothing after the last page."""
    if lookup.one_page or page.get("IsTruncated") is False:
        return {}
    return {name: value for name, path in tokens_of(lookup).items() if (value := jmespath.search(path, page))}
