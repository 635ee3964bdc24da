"""A regular package, so that no installed package called ``tests`` can shadow it."""
