"""What is checked and said before the long work starts."""
