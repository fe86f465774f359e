"""Summaries and containers as HTML."""
