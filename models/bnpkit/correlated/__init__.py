"""Feature models in which a layer of categories makes features occur together, or apart."""
