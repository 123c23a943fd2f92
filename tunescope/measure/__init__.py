"""Times whole CLBlast calls on this machine's device, and searches for faster parameters. See docs/measuring.md.

A `request.Request` says what to measure. `engine.measure` runs it on a device and `replay.replay` on a Kernel Tuner
cache; both return a `result.Result`, whose JSON `etl.readers.measured` reads. `script.script_text` packs it into one
file for another machine.

That file carries `standalone` and all that it imports, so those modules may need nothing but NumPy.
"""
