"""Speed and memory, measured beside other libraries through the public interface.

Install the peers with ``pip install -e ".[benchmarks]"``, and run ``python -m benchmarks``.
"""
