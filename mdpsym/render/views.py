"""`blocks_of`, once every kind of thing has registered with it."""

from mdpsym.render import audit_views, check_views
from mdpsym.render.documents import blocks_of

__all__ = ["audit_views", "blocks_of", "check_views"]
