"""The drawing behind `fastsvm.plot` and the command. matplotlib is imported when a figure is made."""
