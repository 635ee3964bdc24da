"""The true likelihood with one uncertain state, by a filter on a lattice of its values.

Arrays that depend on the parameters have a first axis with an entry for each direction of the
score, and carry that derivative as ``laws.complex_step`` describes. Without a score they are real,
and that axis has one entry.
"""
