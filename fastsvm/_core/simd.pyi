RUN: int
DEPTH: int

def supported() -> list[str]: ...
