def load(source):
    return None


def trace(source, call):
    return None
