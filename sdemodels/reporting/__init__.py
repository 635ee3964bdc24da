"""Summaries and pictures. They format what other layers computed."""
