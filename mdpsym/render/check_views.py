"""What is shown of checked claims and derivations."""
