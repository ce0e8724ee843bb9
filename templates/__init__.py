"""The page, its sections, styles and fonts."""
