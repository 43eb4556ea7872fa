"""The internal form and its mathematics. Nothing here knows a name or a solver."""
