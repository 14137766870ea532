"""The org's git history: the queue of changes, the commits made from it, packing, and sharing between clones."""
