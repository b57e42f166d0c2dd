"""A result as JSON, terminal text, Markdown and HTML."""
