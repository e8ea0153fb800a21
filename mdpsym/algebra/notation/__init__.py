"""Mathematics as books write it, from a document down to syntax trees. Nothing here computes."""
