"""Products and factorisations."""
