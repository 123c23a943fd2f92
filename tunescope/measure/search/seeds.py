"""The configurations that a search tries first: what won on similar devices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from etl.clblast.dispatch import GEMM_KERNELS
from etl.clblast.distance import steps
from etl.clblast.names import DOUBLE_PRECISIONS, same_product
from etl.clblast.table import Table
from etl.hardware.families import has_fast_double
from etl.hardware.similarity import device_weights, years_between
from etl.records import Device, TableKey
from tunescope.measure.request import Lead, Request


class Seeds(NamedTuple):
    """Each list has the most promising first."""

    # What won on similar devices.
    favourites: list[str]
    # The rest of the table.
    others: list[str]


def _voters(table: Table, device: Device) -> list[Device]:
    """A consumer card's double-precision GEMM waits for arithmetic and not for memory, so its winners have little in
    common with those of a data-centre card."""
    owners = [owner for owner in table.entries if not owner.is_default]
    if table.kernel not in GEMM_KERNELS or table.precision not in DOUBLE_PRECISIONS:
        return owners
    alike = [owner for owner in owners if has_fast_double(owner.architecture) == has_fast_double(device.architecture)]
    return alike if any(owner.same_vendor_and_type(device) for owner in alike) else owners


def _votes(table: Table, device: Device) -> dict[str, float]:
    """The summed weight of the similar devices on which each configuration won."""
    totals: dict[str, float] = {}
    for voter, weight in device_weights(device, _voters(table, device)).items():
        totals[table.entries[voter]] = totals.get(table.entries[voter], 0) + weight
    return totals


def _by_support(table: Table, weights: dict[str, float]) -> list[str]:
    """All the table's configurations. Each similar device supports one with its weight / (1 + steps away)."""
    rows = {parameters: row for row, parameters in enumerate(table.entries.values())}
    values = table.values[list(rows.values())]
    apart = steps(table.names, values[:, None], values[None]).sum(axis=-1)
    support = (1 / (1 + apart)) @ np.array([weights.get(parameters, 0) for parameters in rows])
    supports = dict(zip(rows, support.round(9), strict=True))
    return sorted(rows, key=lambda parameters: -supports[parameters])


def _leads_for(leads: Sequence[Lead], key: TableKey, device: Device) -> list[str]:
    """Those measured on this product, then those of the nearest reference, then the winners of other devices."""
    kin = [lead for lead in leads if (lead.kernel, lead.precision) == key and lead.source.same_vendor_and_type(device)]
    kin.sort(key=lambda lead: (not same_product(lead.source, device), years_between(device, lead.source)))
    nearest = next((lead.source for lead in kin if lead.is_from_reference), None)
    own = [lead for lead in kin if same_product(lead.source, device)]
    reference = [lead for lead in kin if lead.is_from_reference and lead.source == nearest]
    others = [lead for lead in kin if not lead.is_from_reference]
    return list(dict.fromkeys(lead.parameters for lead in [*own, *reference, *others]))


def seeds_for(request: Request, key: TableKey, device: Device) -> Seeds:
    """The product's own entries under any name, then the request's leads, then the table by support."""
    table = request.tables[key]
    own = [table.entries[owner] for owner in table.entries if not owner.is_default and same_product(owner, device)]
    leads = _leads_for(request.leads, key, device)
    votes = _votes(table, device)
    ranked = _by_support(table, votes)
    favourites = [*own, *leads, *(parameters for parameters in ranked if parameters in votes)]
    return Seeds(favourites, [parameters for parameters in ranked if parameters not in votes])
