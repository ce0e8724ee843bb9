"""The options: their definitions, the config file, and their keywords in Python."""
