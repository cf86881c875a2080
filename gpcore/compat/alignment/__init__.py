"""The tables, figures and checks that the released alignment notebooks call."""
