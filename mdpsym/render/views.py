"""The view of each thing. Views of a feature load only once the feature has, which keeps start-up short."""

import sys
from importlib import import_module
from typing import Any

from mdpsym.render import documents

_VIEWS = {
    "mdpsym.model.learned_tables": "mdpsym.render.audit_views",
    "mdpsym.solvers.learning.replays": "mdpsym.render.audit_views",
    "mdpsym.checks.verdict": "mdpsym.render.check_views",
}


def blocks_of(thing: Any, brief: bool) -> documents.Blocks:
    for feature, views in _VIEWS.items():
        if feature in sys.modules:
            import_module(views)
    return documents.blocks_of(thing, brief)
