"""The steps of a derivation. `setting` defines the letters that all of them use."""
