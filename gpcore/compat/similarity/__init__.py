"""The tables, figures and checks that the released similarity notebooks call."""
