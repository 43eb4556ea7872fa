"""Text, formulas and pictures of problems and solutions."""
