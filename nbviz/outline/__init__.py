"""From a program to nested groups, by an ordered list of passes."""
