"""Routes from a program to a verified answer."""
