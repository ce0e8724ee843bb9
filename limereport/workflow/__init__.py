"""Gates, problems for an editor, and setting a project up."""
