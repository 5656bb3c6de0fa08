"""The other half of the third question: what says accident? Every sign here is asked, in no order."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
