"""Why explanations fail, which settings help, and what else the reader should know."""
