"""Keeps the import paths of the first release working. docs/library.md lists the current public interface."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_ANALYSIS = {
    "catalog": ["tunescope.core.catalog", "tunescope.compat.retired"],
    "changes": ["tunescope.history.changes"],
    "checks": ["tunescope.tables.checks"],
    "compare": ["tunescope.tables.compare", "tunescope.tables.likeness"],
    "coverage": ["tunescope.tables.coverage"],
    "distance": ["etl.clblast.distance"],
    "explore": ["tunescope.tables.explore"],
    "filters": ["tunescope.core.filters"],
    "hardware": ["tunescope.identify.capabilities"],
    "identify": [
        *("tunescope.identify.matching", "tunescope.identify.known", "tunescope.identify.inference"),
        *("tunescope.identify.cautions", "tunescope.compat.retired"),
    ],
    "inheritance": ["tunescope.core.inheritance"],
    "lookup": ["tunescope.identify.cautions", "tunescope.devices.lookup"],
    "measurements": ["tunescope.timings.merged", "tunescope.timings.evidence", "tunescope.compat.retired"],
    "outliers": ["tunescope.tables.outliers"],
    "patching": [],
    "patching.by_blob": ["tunescope.review.by_blob"],
    "patching.by_context": ["tunescope.review.by_context"],
    "patching.doubts": ["tunescope.review.plausibility"],
    "patching.effect": ["tunescope.review.effect"],
    "patching.example": ["tunescope.review.example"],
    "patching.malformed": ["tunescope.review.line_checks"],
    "patching.placing": ["tunescope.review.placing"],
    "patching.series": ["tunescope.review.series"],
    "patching.tags": ["tunescope.review.tags"],
    "readiness": ["tunescope.timings.readiness"],
    "resolve": ["tunescope.core.resolve"],
    "review": ["tunescope.review.review"],
    "review_report": ["tunescope.review.report"],
    "runs": ["tunescope.timings.summary", "tunescope.timings.spread", "tunescope.compat.retired"],
    "scoring": ["etl.scoring"],
    "snippets": ["tunescope.devices.snippets"],
    "sql": ["tunescope.tables.sql_query"],
    "suggest": ["tunescope.devices.suggest", "tunescope.devices.candidates"],
    "timeline": ["tunescope.history.timeline"],
    "upgrade": ["tunescope.history.upgrade", "tunescope.compat.retired"],
}
# Maps each old module to the modules that now define its names. If several define a name, the first one is used.
MOVED: dict[str, list[str]] = {
    "dashboard.analysis": [],
    **{f"dashboard.analysis.{name}": modules for name, modules in _ANALYSIS.items()},
    "dashboard.cli": [],
    "dashboard.cli.main": ["tunescope.cli.main"],
    "etl.build": ["etl.storage.build"],
    "etl.clblast.families": ["etl.hardware.families"],
    "etl.ingest.paths": ["etl.ingest.detection"],
    "etl.ingest.runs": ["etl.ingest.run_files"],
    "etl.library": ["etl.storage.adding"],
    "etl.readers.stage": ["etl.readers.timing_files.stage"],
    "etl.readers.timing_json": ["etl.readers.timing_files.timing_json"],
    "etl.readers.timings": ["etl.readers.timing_files.json_formats"],
    "etl.sandbox": ["etl.isolation.sql_sandbox"],
    "etl.sandbox_child": ["tunescope.compat.sandbox_child"],
    "etl.shipped": ["etl.storage.shipped"],
    "etl.sources": ["etl.ingest.sources"],
    "etl.store": ["etl.storage.store"],
    "etl.warehouse": ["etl.storage.warehouse"],
    "dashboard.export": ["tunescope.core.export"],
}


class _OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=not MOVED[name]) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for source in MOVED[module.__name__]:
            for name, value in vars(import_module(source)).items():
                vars(module).setdefault(name, value)


def keep_old_paths() -> None:
    # This finder goes first, because an upgraded clone may still have the old folders with only compiled files in them.
    sys.meta_path.insert(0, _OldPaths())
