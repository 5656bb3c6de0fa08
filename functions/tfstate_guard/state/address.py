"""Resource addresses. Terraform quotes a key as HCL. The guard keeps a module's so, an instance's as JSON."""

import json
import re

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
NAME = r"[^\W\d][\w-]*"
_KEY = rf"(?:\[(?:[0-9]+|{_QUOTED})\])?"
_MODULES = rf"(?:module\.{NAME}{_KEY}\.)*"
# A module's own address fits too, as if its type were "module".
ADDRESS = rf"(?P<modules>{_MODULES}){NAME}\.(?P<name>{NAME}){_KEY}"
_JSON_ONLY_ESCAPES = {"\\b": "\\u0008", "\\f": "\\u000c"}


def within(address: str, given: str) -> bool:
    """As in Terraform's commands, a module or a resource stands for all its instances."""
    is_module = given.startswith("module.") and re.fullmatch(_MODULES, f"{given}.")
    return address == given or address.startswith((f"{given}[", f"{given}.") if is_module else f"{given}[")


def enclosing(address: str) -> list[str]:
    """The address, its resource and its modules."""
    starts = (address[: step.start()] for step in re.finditer(rf"{_QUOTED}|([.\[])", address) if step[1])
    return [address, *(start for start in starts if re.fullmatch(ADDRESS, start))]


def without_keys(address: str) -> str:
    """What all instances of a resource share."""
    return re.sub(rf"\[(?:[0-9]+|{_QUOTED})\]", "", address) if "[" in address else address


def is_data_source(address: str) -> bool:
    return bool(re.match(rf"{_MODULES}data\.", address))


def with_quoted_keys(typed: str) -> str:
    """A shell turns `a["blue"]` into `a[blue]`, which can mean nothing else."""

    def quoted(index: re.Match[str]) -> str:
        bare = index[1]
        return index[0] if bare is None or bare.isdigit() else '["{}"]'.format(bare.strip("'\"\\"))

    return re.sub(rf"\[(?:{_QUOTED}|([^\]]*))\]", quoted, typed)


def as_stored(address: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else escape[0]

    def requoted(key: re.Match[str]) -> str:
        text = re.sub(r"\\U(00(?:0[0-9a-f]|10)[0-9a-f]{4})|\\.", unescaped, key[0])
        try:
            return json.dumps(json.loads(text.replace("$${", "${").replace("%%{", "%{")), ensure_ascii=False)
        except ValueError:
            return key[0]

    return re.sub(rf"(?<=\[){_QUOTED}(?=\]$)", requoted, address)


def as_hcl(with_json_strings: str) -> str:
    """A string must not turn into a template."""
    hcl = re.sub(r"\\.", lambda escape: _JSON_ONLY_ESCAPES.get(escape[0], escape[0]), with_json_strings)
    return hcl.replace("${", "$${").replace("%{", "%%{")


def provider_name(address: str) -> str:
    """As a configuration names it: `kubernetes.west`, after any module."""
    return re.sub(r'provider\["[^"]*?([^"/]*)"\]', r"\1", address)
