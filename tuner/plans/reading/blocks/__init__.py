"""The parts that layers are made of. Each reads its sizes from a config's fields, and lists one GPU's weights."""
