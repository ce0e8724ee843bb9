"""Sets results as HTML, PDF and Markdown. It needs no model."""
