"""Stand-ins for the standard modules that are written in C, and that WASI lacks."""
