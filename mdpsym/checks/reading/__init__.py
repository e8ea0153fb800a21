"""What a written formula means, given a text's definitions and perhaps a model."""
