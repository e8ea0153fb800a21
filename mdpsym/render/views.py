"""The view of each thing. Views of a feature load only once the feature has, which keeps start-up short."""

import sys
from importlib import import_module
from typing import Any

from mdpsym.render import documents

_FEATURES = {
    "model_views": ("model.mdp",),
    "value_views": ("solvers.results",),
    "region_views": ("solvers.policy_regions",),
    "chain_views": ("solvers.average", "solvers.markov", "solvers.trajectories"),
    "verdict_views": ("checks.verdict",),
    "check_views": ("checks.verdict",),
    "audit_views": ("model.learned_tables", "solvers.learning.replays"),
}


def blocks_of(thing: Any, brief: bool) -> documents.Blocks:
    load_views()
    return documents.blocks_of(thing, brief)


def load_views() -> None:
    for views, features in _FEATURES.items():
        if any(f"mdpsym.{feature}" in sys.modules for feature in features):
            import_module(f"mdpsym.render.{views}")
