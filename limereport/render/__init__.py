"""Results to HTML, PDF, Markdown and CSV. Needs no model."""
