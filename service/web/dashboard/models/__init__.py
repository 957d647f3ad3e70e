"""A model by layer: where its layers are known from, and what they take at one batch."""
