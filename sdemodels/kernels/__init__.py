"""From SymPy expressions to cached, vectorised machine code. This layer knows no statistics.

``steps`` names the parts of a formula, ``lowering`` turns it into a ``graph`` of operations,
``chain_rule`` adds derivatives, and ``source`` prints it. ``translation`` turns that source into
LLVM's code, and ``machine`` into machine code, which ``driver`` runs over ``blocks`` of rows.

Drivers are the loops around kernels, written by hand. Numba compiles them through ``pipeline`` and
``indexing``, and they call kernels through ``intrinsics``.

``cache`` does each of these things once, and keeps ``files`` named by their ``dependencies``.
"""
