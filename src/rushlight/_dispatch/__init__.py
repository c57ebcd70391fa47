"""How operators are declared, and the parts of a call's path that are written in Python."""
