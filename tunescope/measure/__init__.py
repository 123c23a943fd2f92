"""Times whole CLBlast calls on this machine's device, and searches for faster parameters. See docs/measuring.md.

from etl.wording import Reporter
The ways in:

    request.Request(settings: Settings, version: str, tables: Mapping[TableKey, Table], leads: Sequence[Lead] = ())
    engine.list_devices() -> list[DeviceInfo]
    engine.measure(request, journal_folder: Path, report: Reporter = ...) -> Result
    replay.read_cache(file: Path) -> list[Stage]      # a Kernel Tuner cache; `stage.device` is the card's name
    replay.replay(cache: Sequence[Stage], device: Device, request) -> Result      # stores nothing
    script.script_text(request) -> str                # the one-file script

A `Result` has `rows()`, `winners`, `together`, `notes`, `is_complete`, `to_json()` and `discard_journal()`.
`etl.readers.measured` reads `to_json()` into stages named "measured", whose conditions hold `method` ("search" or
"all"), `current_parameters` and `winner` (empty if nothing was faster).

The one-file script carries `standalone` and all that it imports, so those modules may need nothing but NumPy.
"""
