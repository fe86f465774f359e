"""What was measured in a call, apart from the program's structure."""
