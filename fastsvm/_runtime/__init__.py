"""What every layer runs on: arrays, the machine's cores and instruction set, errors and optional packages."""
