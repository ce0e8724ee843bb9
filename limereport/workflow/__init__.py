"""What is done with stored results: gates, problems for an editor, and verification."""
