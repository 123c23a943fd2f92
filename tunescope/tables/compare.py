"""Compares the parameters that CLBlast uses on several devices, whether those come from entries or from defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from etl.clblast.distance import distance
from etl.clblast.kernels import VARIANT, describe_parameter, table_phrase
from etl.clblast.lookup import answering, as_searched, defaults_above
from etl.clblast.names import near_identical, same_product
from etl.clblast.table import Table
from etl.errors import TunescopeError
from etl.records import Device
from etl.storage.warehouse import Warehouse
from etl.wording import count, series
from tunescope.core import catalog, risks
from tunescope.core.answers import Answer, filled, sentences
from tunescope.core.filters import Filters
from tunescope.devices.lookup import warnings_for
from tunescope.identify import cautions, known
from tunescope.identify.matching import Identity
from tunescope.tables import cost, likeness
from tunescope.tables.cost import Cost
from tunescope.timings.evidence import Evidence
from tunescope.timings.merged import by_problem, timing
from tunescope.timings.reference import References

MOST_DEVICES = 8
_FIRST_COLUMNS, _LAST_COLUMNS = ["kernel", "precision", "parameter", "differs"], ["inherited", "warning"]
_RESERVED = (*_FIRST_COLUMNS, *_LAST_COLUMNS, "meaning", "fact", "version", "device")
_TABLE_COLUMNS = ["kernel", "precision", "differing", "parameters", "steps", "other_kernel", "is_inherited"]
ONE_PRODUCT = "These names look like one product, tuned twice. CLBlast uses the one that your driver reports."


@dataclass(frozen=True)
class Comparison:
    """The parameters of several devices, side by side."""

    # Maps each device to the name of its column.
    devices: dict[Device, str]
    # A row per table, which says how much the devices differ there. The columns are `_TABLE_COLUMNS`.
    tables: pd.DataFrame
    # A row per parameter: kernel, precision, parameter, differs, a column per device, inherited, warning.
    parameters: pd.DataFrame
    # The same rows, with a column per default that these devices would fall back on.
    defaults: pd.DataFrame
    # A row per table in which a device has no entry of its own.
    missing: pd.DataFrame

    @property
    def differing(self) -> int:
        """The number of tables in which the devices have different parameters."""
        return int((self.tables["differing"] > 0).sum())


def _column_names(warehouse: Warehouse, version: str, devices: Sequence[Device]) -> dict[Device, str]:
    """Returns a column name for each device that clashes with no other device and no fixed column."""
    listed, among_these = catalog.device_labels(warehouse, version), catalog.labels_of(pd.DataFrame(devices))
    names = {device: max(listed.get(device, ""), among_these[device], key=len) for device in devices}
    return {device: f"{name} (device)" if name in _RESERVED else name for device, name in names.items()}


def _compared_tables(warehouse: Warehouse, version: str, devices: Sequence[Device]) -> list[Table]:
    """Returns the tables that are worth comparing.

    A table is included if one of the devices has an entry in it. Any other table is included only if its precision was
    tuned for one of their vendors, and the devices inherit different parameters. If CLBlast lists none of the devices,
    the inherited parameters may also be equal.
    """
    is_any_listed = any(known.is_listed(warehouse, version, device) for device in devices)
    untuned = set.intersection(
        *(set(catalog.untuned_precisions(warehouse, version, device.vendor)) for device in devices)
    )

    def is_worth_comparing(table: Table) -> bool:
        if any(device in table.entries for device in devices):
            return True
        inherited = {table.entries[owner] for device in devices if (owner := answering(device, table.entries))}
        return table.precision not in untuned and len(inherited) >= (2 if is_any_listed else 1)

    return [table for table in catalog.tables(warehouse, version).values() if is_worth_comparing(table)]


def _warning(table: Table, owners: Mapping[str, Device], has_gemm_fix: bool) -> str:
    warnings = {name: risks.warning(table.kernel, table.entries[owner], has_gemm_fix) for name, owner in owners.items()}
    return " ".join(f"{name}: {warning}" for name, warning in warnings.items() if warning)


def compare(warehouse: Warehouse, version: str, devices: Sequence[Device], filters: Filters) -> Comparison:
    """Compares two or more devices or defaults, in the tables that the filters select."""
    if len(set(devices)) < len(devices):
        raise TunescopeError("The same device is named twice.")
    if not 2 <= len(devices) <= MOST_DEVICES:
        raise TunescopeError(f"Choose 2 to {MOST_DEVICES} devices, not {len(devices)}.")
    names, labels = _column_names(warehouse, version, devices), catalog.device_labels(warehouse, version)
    nearest_defaults = [above[0] for device in devices if (above := defaults_above(device))]
    fallbacks = [default for default in dict.fromkeys(nearest_defaults) if default not in names]
    summary, lines, default_lines, missing = [], [], [], []
    for table in _compared_tables(warehouse, version, devices):
        if not filters.allows(*table.key):
            continue
        owners = {name: owner for device, name in names.items() if (owner := answering(device, table.entries))}
        having = [name for device, name in names.items() if device in table.entries]
        instead = {
            name: labels[owners[name]] if name in owners else "" for name in names.values() if name not in having
        }
        missing += [(*table.key, name, "; ".join(having), source) for name, source in instead.items()]

        values = table.values[[table.row_of[owner] for owner in owners.values()]]
        differs = dict(zip(table.names, (values != values[0]).any(axis=0).tolist(), strict=True))
        if len(owners) > 1:
            widest = float(distance(table.names, values[:, None], values[None]).max())
            counts = sum(differs.values()), len(differs)
            summary.append((*table.key, *counts, widest, differs.get(VARIANT, False), bool(instead)))

        inherited = "; ".join(f"{name} from the {source}" for name, source in instead.items() if source)
        warning = _warning(table, owners, catalog.has_gemm_fix(warehouse, version))
        of_devices = [_parameters_for(table, device) for device in devices]
        of_fallbacks = [_parameters_for(table, default) for default in fallbacks]
        for parameter, is_different in differs.items():
            cells = [parameters.get(parameter) for parameters in of_devices]
            lines.append((*table.key, parameter, is_different, *cells, inherited, warning))
            default_lines.append([parameters.get(parameter) for parameters in of_fallbacks])
    rows = pd.DataFrame(lines, columns=[*_FIRST_COLUMNS, *names.values(), *_LAST_COLUMNS])
    return Comparison(
        names,
        pd.DataFrame(summary, columns=_TABLE_COLUMNS).astype({"is_inherited": bool}),
        rows.astype({"differs": bool} | dict.fromkeys(names.values(), "Int64")),
        pd.DataFrame(
            default_lines, columns=[labels.get(owner, catalog.label(owner)) for owner in fallbacks], dtype="Int64"
        ),
        pd.DataFrame(missing, columns=["kernel", "precision", "missing_for", "listed_for", "gets_instead"]),
    )


def _parameters_for(table: Table, device: Device) -> dict[str, int]:
    """Returns the parameters that CLBlast's lookup finds for a device, or {} if it finds none."""
    owner = answering(device, table.entries)
    return table.parameters(owner) if owner else {}


def finding(result: Comparison) -> str:
    """Returns a sentence that says in how many tables the devices differ, and where they differ most."""
    if result.tables.empty:
        return "No table here has an entry for these devices."
    shared, inherited = (result.tables[result.tables["is_inherited"] == kind] for kind in (False, True))
    kinds = [
        (shared, count(len(shared), "shared entry", "shared entries")),
        (inherited, f"{count(len(inherited), 'table')} where a default is used"),
    ]
    if not result.differing:
        where = series([words for tables, words in kinds if len(tables)])
        return f"These devices agree in {'all of their' if len(result.tables) > 1 else 'their'} {where}."
    parts = [f"in {(tables['differing'] > 0).sum()} of {words}" for tables, words in kinds if len(tables)]
    most = result.tables.iloc[result.tables["differing"].argmax()]
    return (
        f"They differ {series(parts)}, most of all in {table_phrase(most['kernel'], most['precision'])}: "
        f"{most['differing']} of {count(most['parameters'], 'parameter')}."
    )


@dataclass(frozen=True, kw_only=True)
class Compared(Answer):
    """A comparison of devices' parameters, with how much slower or faster each set was in a reference run."""

    comparison: Comparison
    # Says whether the first two devices differ more than similar pairs do.
    context: likeness.Context | None
    cost: Cost

    def with_defaults(self, only_differences: bool) -> pd.DataFrame:
        """Returns a row per parameter, with its meaning and its value in the defaults of these devices."""
        rows = pd.concat([self.rows, self.comparison.defaults], axis=1)
        rows["meaning"] = [describe_parameter(*pair) for pair in zip(rows["kernel"], rows["parameter"], strict=True)]
        # The newer columns go last, because programs may read the older ones by position.
        rows = rows[[*rows.columns.drop(_LAST_COLUMNS), *_LAST_COLUMNS]]
        return rows[rows["differs"]] if only_differences else rows

    def narrowed(self, only_differences: bool) -> Answer:
        """Returns the comparison as a plain `Answer` with a row per parameter, optionally only for those that differ.

        Its notes compare the times on the reference and, for two devices, say whether they differ more than usual.
        """
        rows = self.rows[self.rows["differs"]] if only_differences else self.rows
        notes = sentences(self.cost.verdict, *self.cost.notes, *self.notes)
        if self.context and len(self.comparison.devices) == 2:
            notes.append(self.context.sentence)
        return Answer(rows, self.warnings, self.verdict, self.cautions, notes, self.brief)

    def timings(self, only_differences: bool) -> Answer:
        """Returns the times on the reference, a row per table and device, with this answer's warnings."""
        rows, gaps = self.cost.rows, self.cost.gaps
        if only_differences:
            rows = rows.merge(gaps.loc[gaps["outcome"] != cost.SAME, ["kernel", "precision"]])
        verdict = self.cost.verdict or self.verdict
        return Answer(rows, self.warnings, verdict, self.cautions, self.cost.notes, self.cost.brief)


def _unlisted(warehouse: Warehouse, version: str, identities: Sequence[Identity]) -> list[str]:
    """Returns cautions that name the devices that the version does not list, and what was assumed about them."""
    lacking = [
        identity
        for identity in identities
        if not identity.device.is_default and not known.is_listed(warehouse, version, identity.device)
    ]
    names = [identity.device.device for identity in lacking]
    if not names:
        return []
    opening = f"CLBlast {version} does not list {names[0]}, so this shows the defaults that it gets."
    if len(names) > 1:
        opening = f"CLBlast {version} lists neither {' nor '.join(names)}, so this shows the defaults that they get."
    texts = [opening]
    for identity, name in zip(lacking, names, strict=True):
        if identity.device in known.named_devices(warehouse) and identity.typed in ("", name):
            continue
        remarks = sentences(cautions.assumptions(identity), *cautions.of_identity(warehouse, version, identity))
        if remarks:
            texts.append(f"{name}: {' '.join(remarks)}")
    return texts


def answer(
    warehouse: Warehouse, version: str, identities: Sequence[Identity], filters: Filters, references: References
) -> Compared:
    """Compares the identified devices, and adds the cost of their differences and any warnings."""
    devices = [as_searched(identity.report.device) for identity in identities]
    result = compare(warehouse, version, devices, filters)
    first, second, *others = devices
    are_both_listed = all(device in catalog.listed_devices(warehouse, version) for device in (first, second))
    about_names = ONE_PRODUCT if same_product(first, second) else cautions.DESKTOP_AND_LAPTOP
    return Compared(
        result.parameters,
        warnings=warnings_for(warehouse, version, [identity.report for identity in identities], filters),
        verdict=finding(result),
        cautions=_unlisted(warehouse, version, identities),
        notes=[about_names] if are_both_listed and not others and near_identical(first, second) else [],
        brief=[*_FIRST_COLUMNS, *result.devices.values(), *filled(result.parameters, "inherited")],
        comparison=result,
        cost=cost.answer(warehouse, version, result.devices, catalog.table_keys(result.tables), references),
        context=likeness.context(warehouse, version, first, second),
    )


def measured(warehouse: Warehouse, version: str, result: Comparison, evidence: Evidence) -> pd.DataFrame:
    """Returns the time of each device's parameters on every compared device that has timings, a row per problem."""
    tables, rows = catalog.tables(warehouse, version), []
    for key in dict.fromkeys(catalog.table_keys(result.parameters)):
        timed = dict.fromkeys(tuple(evidence.on(device, key)) for device in result.devices)
        for measurements in (same for of_device in timed for same in by_problem(of_device).values()):
            for device, name in result.devices.items():
                parameters = _parameters_for(tables[key], device)
                if time := timing(measurements, parameters):
                    measured_on = measurements[0].device.device
                    rows.append(
                        (*key, name, measured_on, time.ms, round(time.slowdown, 6), time.run, str(time.problem))
                    )
    columns = ["kernel", "precision", "entry_of", "measured_on", "time_ms", "slowdown", "run", "problem"]
    return pd.DataFrame(rows, columns=columns)
