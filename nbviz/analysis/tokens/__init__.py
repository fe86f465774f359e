"""Which axes of a trace are the sequence or the vocabulary, and the tokens along them."""
