"""Pages, reports, pictures and DOT."""
