from tests.probes.recipes import buckets, compute, data, edge, governance, identity, network, operations
from tests.probes.recipes.book import RECIPES

__all__ = ["RECIPES", "buckets", "compute", "data", "edge", "governance", "identity", "network", "operations"]
