"""Learned tables, from files and from memory, as people really keep them."""
