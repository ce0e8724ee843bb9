"""Files and objects to a predict function, and what the model expects of its columns."""
