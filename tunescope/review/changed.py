"""A row per entry that a patch changes: who inherits it, what it replaces, and whether it is safe."""

from collections.abc import Mapping, Sequence

import pandas as pd

from etl.clblast import wrong_results
from etl.clblast.lookup import answering
from etl.clblast.table import Table
from etl.records import KEY_COLUMNS, Device, Entry, TableKey, format_parameters, parse_parameters
from tunescope import catalog
from tunescope.history import changes
from tunescope.review.effect import UNKNOWN
from tunescope.review.series import Seen, Series

Tables = Mapping[TableKey, Table]


def filled(seen: Seen, whole: set[TableKey], base: Tables) -> dict[TableKey, Table]:
    """Whole tables: what the patch shows, over the base version's entries where their parameter names agree."""
    tables = {}
    for key, shown in seen.items():
        names = next((list(parse_parameters(text)) for text in shown.values() if text), None)
        unseen = base[key].entries if key in base and key not in whole and names in (None, base[key].names) else {}
        if entries := {owner: text for owner, text in (unseen | shown).items() if text}:
            tables[key] = Table(*key, entries)
    return tables


def _has_names(parameters: str) -> bool:
    return not parameters.startswith(UNKNOWN)


def written(changed: pd.DataFrame) -> pd.DataFrame:
    """The entries that the patch adds or changes, where their parameters' names are known."""
    rows = changed.loc[[bool(after) and _has_names(after) for after in changed["after"].tolist()]]
    return rows[KEY_COLUMNS].assign(parameters=rows["after"])


def _unplaced_rows(pairs: Sequence[tuple[Entry | None, Entry | None]]) -> pd.DataFrame:
    rows = []
    for old, new in pairs:
        before, after = (entry.parameters if entry else "" for entry in (old, new))
        difference = changes.difference(before, after) if _has_names(before) and _has_names(after) else ""
        if entry := old or new:
            heirs = UNKNOWN if entry.owner.is_default else ""
            rows.append((changes.kind_of(before, after), *entry.key, before, after, difference, heirs))
    return pd.DataFrame(rows, columns=changes.COLUMNS)


def _got_before(added: Entry, old: Tables, is_whole: bool) -> str:
    """The entry that answered for a new entry's device or heirs, with those of its values that differ."""
    if UNKNOWN in added.owner or not _has_names(added.parameters):
        return UNKNOWN
    source = answering(added.owner, old[added.table].entries) if added.table in old else None
    if source is None:
        return "nothing" if is_whole else UNKNOWN
    values = parse_parameters(added.parameters)
    differing = {
        name: value for name, value in old[added.table].parameters(source).items() if values.get(name) != value
    }
    return f"{catalog.label(source)}, with {format_parameters(differing) or 'the same values'}"


def _warning(entry: Entry, has_gemm_fix: bool) -> str:
    if not entry.parameters or not _has_names(entry.parameters):
        return ""
    return wrong_results.warning(entry.kernel, parse_parameters(entry.parameters), has_gemm_fix)


def changed_entries(
    series: Series, old: Tables, new: Tables, devices: Sequence[Device], has_gemm_fix: bool
) -> pd.DataFrame:
    """Only what the patch shows. `old` and `new` are the whole tables, which say who of `devices` inherits what."""
    shown_old, shown_new = (filled(seen, set(), {}) for seen in (series.first, series.last))
    placed = changes.between(shown_old, shown_new, [])
    if len(placed):
        heirs = changes.between(old, new, devices)[[*KEY_COLUMNS, "inherited_by"]]
        placed = placed.drop(columns="inherited_by").merge(heirs, "left", KEY_COLUMNS)
    rows = pd.concat([placed, _unplaced_rows(series.rest.unplaced)], ignore_index=True)
    entries = catalog.entries_of(rows.assign(parameters=rows["after"]))
    rows["got_before"] = [
        _got_before(entry, old, entry.table in series.whole) if change == "added" else ""
        for entry, change in zip(entries, rows["change"].tolist(), strict=True)
    ]
    rows["warning"] = [_warning(entry, has_gemm_fix) for entry in entries]
    return rows.astype({"before": str, "after": str, "precision": int, "got_before": str, "warning": str})
