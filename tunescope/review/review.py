"""What a patch changes, who is affected, and what to look at before merging it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from etl.readers.patches import is_table_path, read_patch
from etl.records import DEFAULT, DEVICE_COLUMNS, KEY_COLUMNS, Device, Entry, parse_parameters
from etl.warehouse import Warehouse
from tunescope import catalog
from tunescope.catalog import Table, TableKey
from tunescope.history import changes
from tunescope.review import plausibility
from tunescope.review.effect import UNKNOWN
from tunescope.review.series import Seen, Series
from tunescope.review.tags import has_tags, tag_changes
from tunescope.tables import checks, outliers


@dataclass
class Review:
    # The loaded version that fills in what the patch does not show.
    version: str
    changes: pd.DataFrame
    new_devices: pd.DataFrame
    new_outliers: pd.DataFrame
    broken: pd.DataFrame
    too_large: pd.DataFrame
    unseen_values: pd.DataFrame
    similar_names: pd.DataFrame
    tags: pd.DataFrame
    # Entries that the patch adds, but that the newest release, or the chosen version, already has.
    already_there: pd.DataFrame
    exact_files: int
    context_files: int
    malformed: list[str]
    warnings: list[str]
    passed_over: list[str]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every change, of an entry or of a TVM tag."""
        both = pd.concat([self.changes, self.tags], ignore_index=True) if len(self.tags) else self.changes
        return both.astype({"precision": "Int64"})

    @cached_property
    def moved_defaults(self) -> pd.DataFrame:
        """Changed ones first, and the widest reach first."""
        moved = self.changes[self.changes["device"] == DEFAULT]
        reach = (
            (moved["vendor"] != DEFAULT).astype(int)
            + (moved["architecture"] != DEFAULT)
            + 3 * (moved["change"] == "added")
        )
        return moved.loc[reach.sort_values(kind="stable").index]

    @cached_property
    def unplaced(self) -> pd.DataFrame:
        unnamed = (self.changes["before"] + self.changes["after"]).str.contains(f"{UNKNOWN}: ", regex=False)
        return self.changes[(self.changes[DEVICE_COLUMNS[:3]] == UNKNOWN).any(axis=1) | unnamed]

    @property
    def fails(self) -> bool:
        return bool(self.malformed) or not self.broken.empty


def _nearest_version(warehouse: Warehouse, first: Seen) -> str:
    """The loaded version nearest to the patch's old side: one that lacks what it adds, and has what it shows."""
    rows = [(*key, *owner, text) for key, entries in first.items() for owner, text in entries.items()]
    if not rows:
        return catalog.newest_release(warehouse)
    nearest = warehouse.query(
        """WITH agreement AS (
            SELECT
                version,
                count(*) FILTER (old.parameters = '') AS already_added,
                sum(CASE WHEN entries.parameters = old.parameters THEN 1 ELSE -1 END) AS score
            FROM entries JOIN old USING (kernel, precision, vendor, device_type, architecture, device)
            GROUP BY version
        )
        SELECT version FROM versions LEFT JOIN agreement USING (version)
        QUALIFY kind != 'added' OR score > max(coalesce(score, 0)) FILTER (kind != 'added') OVER ()
        ORDER BY coalesce(already_added, 0), coalesce(score, 0) DESC, position DESC""",
        old=pd.DataFrame(rows, columns=Entry._fields),
    )
    return str(nearest["version"].iloc[0])


def _filled(seen: Seen, whole: set[TableKey], base: dict[TableKey, Table]) -> dict[TableKey, Table]:
    """Whole tables: what the patch shows, over the base version's entries."""
    tables = {}
    for key, shown in seen.items():
        names = next((list(parse_parameters(text)) for text in shown.values() if text), None)
        is_filled = key in base and key not in whole and names in (None, base[key].names)
        entries = {owner: text for owner, text in ((base[key].entries if is_filled else {}) | shown).items() if text}
        if entries:
            tables[key] = Table(*key, entries)
    return tables


def _unplaced_rows(pairs: Sequence[tuple[Entry | None, Entry | None]]) -> pd.DataFrame:
    rows = []
    for old, new in pairs:
        before, after = (entry.parameters if entry else "" for entry in (old, new))
        difference = "" if UNKNOWN in before + after else changes.difference(before, after)
        if entry := old or new:
            heirs = UNKNOWN * (entry.device == DEFAULT)
            rows.append((changes.kind_of(before, after), *entry[:-1], before, after, difference, heirs))
    return pd.DataFrame(rows, columns=changes.COLUMNS)


def _new_outliers(old: dict[TableKey, Table], new: dict[TableKey, Table], devices: list[Device]) -> pd.DataFrame:
    """Entries that the patch adds or changes, and that are outliers afterwards."""
    found = outliers.find(new.values(), devices, "architecture", outliers.SENSITIVITIES["normal"])
    was = {key: table.entries for key, table in old.items()}
    touched = [
        one
        for one in found
        if was.get((one.table.kernel, one.table.precision), {}).get(one.owner) != one.table.entries[one.owner]
    ]
    return outliers.as_frame(touched)


def _already_there(warehouse: Warehouse, version: str, found: pd.DataFrame) -> pd.DataFrame:
    added = found.loc[found["change"] == "added", [*KEY_COLUMNS, "after"]].astype(
        dict.fromkeys(["kernel", *DEVICE_COLUMNS], str)
    )
    both = added.merge(catalog.entries(warehouse, version)[catalog.ROW_COLUMNS], on=KEY_COLUMNS)
    pairs = zip(both["parameters"], both["after"], strict=True)
    return both.assign(
        difference=[UNKNOWN if UNKNOWN in new else changes.difference(old, new) or "none" for old, new in pairs]
    )


def _changes(series: Series, heirs: pd.DataFrame) -> pd.DataFrame:
    """Only what the patch shows. Who inherits a default needs the whole tables, and comes from `heirs`."""
    old, new = (_filled(seen, set(), {}) for seen in (series.first, series.last))
    found = changes.between(old, new, [])
    if len(found):
        found = found.drop(columns="inherited_by").merge(heirs[[*KEY_COLUMNS, "inherited_by"]], "left", KEY_COLUMNS)
    found = pd.concat([found, _unplaced_rows(series.rest.unplaced)], ignore_index=True)
    return found.astype({"before": str, "after": str, "precision": int})


def _gaining(found: pd.DataFrame, existing: set[Device]) -> pd.DataFrame:
    gains = found[(found["change"] == "added") & (found["device"] != DEFAULT)]
    gaining = gains.groupby(DEVICE_COLUMNS, sort=False).size().reset_index(name="entries")
    gaining["is_new"] = [owner not in existing for owner in catalog.owners(gaining)]
    return gaining.sort_values("is_new", ascending=False, kind="stable")


def _similar_names(gaining: set[Device], devices: list[Device]) -> pd.DataFrame:
    rows = [(*one, other.device, other.architecture) for one, other in checks.similar_names(devices) if one in gaining]
    return pd.DataFrame(rows, columns=[*DEVICE_COLUMNS, "similar_to", "in_architecture"])


def _written(found: pd.DataFrame) -> pd.DataFrame:
    rows = found[(found["after"] != "") & ~found["after"].str.startswith(UNKNOWN)]
    return rows[KEY_COLUMNS].assign(parameters=rows["after"])


def _broken(written: pd.DataFrame) -> pd.DataFrame:
    checked = checks.check_entries(written)
    return checked[checked["check"] == "constraints"].drop(columns="check")


def _devices_in(tables: dict[TableKey, Table]) -> set[Device]:
    return {one for table in tables.values() for one in table.entries if one.device != DEFAULT}


def review(warehouse: Warehouse, text: str, file: str, version: str | None = None) -> Review:
    diffs = read_patch(text, file)
    series = Series(warehouse, [diff for diff in diffs if is_table_path(diff.path) and diff.hunks])
    base = version or _nearest_version(warehouse, series.first)
    old, new = (_filled(seen, series.whole, catalog.tables(warehouse, base)) for seen in (series.first, series.last))
    existing = {*catalog.listed_devices(warehouse, base), *_devices_in(old)}
    devices = sorted(existing | _devices_in(new))
    found = _changes(series, changes.between(old, new, devices))
    gaining, written = _gaining(found, existing), _written(found)
    others = (diff.path for diff in diffs if not is_table_path(diff.path) and not has_tags(diff))
    return Review(
        version=base,
        changes=found,
        new_devices=gaining,
        new_outliers=_new_outliers(old, new, devices),
        broken=_broken(written),
        too_large=plausibility.too_large(warehouse, written),
        unseen_values=plausibility.unseen_values(warehouse, written),
        similar_names=_similar_names(set(catalog.owners(gaining)), devices),
        tags=tag_changes(warehouse, base, [diff for diff in diffs if has_tags(diff)]),
        already_there=_already_there(warehouse, version or catalog.newest_release(warehouse), found),
        exact_files=series.exact_files,
        context_files=series.context_files,
        malformed=series.rest.malformed,
        warnings=series.rest.warnings,
        passed_over=list(dict.fromkeys(others)),
    )
