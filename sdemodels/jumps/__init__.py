"""The transition laws of one state with jumps.

``step`` describes a normal move with jumps added to it, whose law ``mixture`` sums and ``fourier``
inverts, as formulas. For any other equation, ``lattice`` solves the forward equation from a few
starts, and ``forward`` interpolates between them.
"""
