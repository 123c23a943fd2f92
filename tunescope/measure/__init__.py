"""Times whole CLBlast calls on this machine's device. `engine.measure` and `replay.replay` are the ways in.

The one-file script carries these modules as they are, so they import only NumPy and modules that need nothing else.
"""
