"""What can be wrong: one class for each kind of problem. Any class in this folder counts."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
