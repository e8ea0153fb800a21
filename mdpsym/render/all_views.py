"""`blocks_of`, once every kind of thing has registered with it."""

from mdpsym.render import chain_views, model_views, region_views, value_views, verdict_views
from mdpsym.render.views import blocks_of

__all__ = ["blocks_of", "chain_views", "model_views", "region_views", "value_views", "verdict_views"]
