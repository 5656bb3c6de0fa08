"""Which account or host a provider asks, as far as its block and the environment show."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tfstate_guard.catalogue.attributes import fields_in
from tfstate_guard.state.secrets import Secrets
from tfstate_guard_cli.common.plans.plan_file import Plan

_PLACE = re.compile(
    r"(.*_)?(host|port|endpoint|addr|address|url|server|context|ctx|config_path|region|profile|project"
    r"|subscription_id|account_id|role_arn|database)",
    re.IGNORECASE,
)
_VARIABLE_STARTS = {"kubernetes": "KUBE_", "helm": "KUBE_", "postgresql": "PG", "azurerm": "ARM_"}


def where_it_asks(name: str, plan: Plan, environment: Mapping[str, str], secrets: Secrets) -> str:
    configuration, values = fields_in(plan.configuration), fields_in(plan.variables)
    declared = configuration.get("root_module", {}).get("variables", {})
    own = re.sub(r"^(module\.[^.]+\.)*", "", name)
    module = name.removesuffix(own)
    block = configuration.get("provider_config", {}).get(f"{module[:-1]}:{own}" if module else own, {})

    def settings(expressions: dict[str, Any]) -> Iterator[tuple[str, object]]:
        for setting, given in expressions.items():
            if isinstance(given, list):
                yield from (each for nested in given for each in settings(nested))
            elif references := given.get("references"):
                variable = references[0].removeprefix("var.")
                plain = not module and variable in values and not declared[variable].get("sensitive")
                yield (
                    setting,
                    f"{references[0]} ({values[variable].get('value')})" if plain else references[0],
                )
            else:
                yield setting, given.get("constant_value")

    kind = own.partition(".")[0]
    start = _VARIABLE_STARTS.get(kind, f"{kind.upper()}_")
    of_block = (
        (setting, value)
        for setting, value in settings(block.get("expressions", {}))
        if _PLACE.fullmatch(setting)
    )
    exported = (
        (n, v)
        for n, v in sorted(environment.items())
        if n.startswith(start) and _PLACE.fullmatch(n[len(start) :])
    )
    shown = [f"{setting} = {value}" for setting, value in (*of_block, *exported) if value]
    shown = [each for each in shown if not secrets.shown_by(each)]
    return f"with {', '.join(shown)}" if shown else "where its default settings lead"
