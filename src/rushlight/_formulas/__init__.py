"""Formulas over single elements, and their translation to C++."""
