"""From SymPy expressions to cached, vectorised machine code. This layer knows no statistics.

``steps`` names the parts of a formula, ``lowering`` turns it into a ``graph`` of operations,
``chain_rule`` adds derivatives, ``source`` prints it, ``cache`` compiles it and ``driver`` runs it.
"""
