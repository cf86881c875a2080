"""The tables, figures and checks that the released beyond notebooks call."""
