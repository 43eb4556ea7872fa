"""Prose, formulas and tables, written once and set as text, Markdown, LaTeX or HTML."""
