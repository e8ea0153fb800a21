"""What each picture holds and where, whether TikZ, matplotlib or SVG draws it."""
