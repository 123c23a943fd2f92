"""Reports on one device's run for the dashboard: what it gained, and what went wrong."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from etl.clblast.kernels import KERNELS, kernel_phrase, table_phrase
from etl.clblast.names import PRECISIONS, precision_words
from etl.ingest.run_files import Run
from etl.records import parse_parameters
from etl.storage.warehouse import Warehouse
from etl.wording import count, listing, series, speed_change
from tunescope.core import catalog
from tunescope.timings import summary
from tunescope.timings.merged import NOISE, UNFINISHED, Measurement
from tunescope.timings.reference import Reference

_Row = Mapping[Hashable, Any]

# `tunescope measure` writes these words into its notes. A kernel that it never started has no row, only such a note.
_NOT_REACHED, _SLOWER, _TIMED_OUT = "The time ran out before", "is slower at", "timed out"
_MOST_LISTED = 10
_ADVICE_ON_A_FLAG = re.compile(r"; [^;]* --[a-z]+$")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_PRECISION_NUMBERS = "|".join(map(str, PRECISIONS))
_PRECISION = re.compile(rf"\bprecision ({_PRECISION_NUMBERS})\b")
_TABLE_NAME = re.compile(rf"\b({'|'.join(KERNELS)})(?: ({_PRECISION_NUMBERS})\b|, (?=[a-z ]+ precision))")


class Caveat(NamedTuple):
    title: str
    sentences: Sequence[str]
    is_bad_news: bool = True


class Report(NamedTuple):
    verdict: str
    # Warnings of wrong results.
    warnings: Sequence[str]
    caveats: Sequence[Caveat]
    notes: Sequence[str]
    # The rows of `summary`, with `result` and `changes` in words. Those with `is_bad_news` come first. `gain` is the
    # speedup, but empty at a size where the kernel never runs.
    table: pd.DataFrame


def kernels_in_words(text: str) -> str:
    """Rewords "Xdot 32", "Xdot, single precision" and "precision 32", as CSV cells and stored notes spell them."""
    text = _TABLE_NAME.sub(
        lambda match: table_phrase(match[1], int(match[2])) if match[2] else f"{kernel_phrase(match[1])} in ", text
    )
    return _PRECISION.sub(lambda match: f"{precision_words(int(match[1]))} precision", text)


def _for_a_page(text: str) -> str:
    """Rewords a message that was written for a terminal, and leaves out its advice on flags."""
    return " ".join(part for part in _SENTENCE_END.split(kernels_in_words(text)) if " --" not in part)


def rows_of(warehouse: Warehouse, version: str | None, measurements: Sequence[Measurement]) -> pd.DataFrame:
    """Returns the rows of `summary`. A call that was not timed with `version`'s parameters keeps its own baseline.

    A run that measured another CLBlast would otherwise show no gain at all.
    """
    rows = summary.summary(warehouse, version, measurements)
    is_untimed = (rows["method"] == summary.WHOLE_CALLS) & rows["shipped_ms"].isna()
    if version is None or not is_untimed.any():
        return rows
    return pd.concat([rows[~is_untimed], summary.summary(warehouse, None, measurements)[is_untimed]]).sort_index()


def _result(row: _Row) -> str:
    """Words a row's speedup, or says why it has none."""
    if not row["best_parameters"]:
        if row["timed_out"]:
            return "timed out"
        if row["status"] == UNFINISHED:
            return "unfinished"
        return "failed" if row["failed"] else "not reached"
    if pd.notna(row["best_score"]):
        return "scored, not timed"
    if pd.isna(row["shipped_ms"]):
        return "what ships was not timed"
    if pd.isna(row["speedup"]):
        return "nothing else was timed"
    if not row["runs_at_this_size"]:
        return "never runs at this size"
    return speed_change(1 / row["speedup"]).replace("equal", "no gain")


def _changes(row: _Row) -> str:
    before, best = parse_parameters(row["shipped_parameters"]), parse_parameters(row["best_parameters"])
    return ", ".join(
        f"{name} {before[name]} → {value}" if name in before else f"{name} {value}"
        for name, value in best.items()
        if value != before.get(name)
    )


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    records = rows.to_dict("records")
    table = rows.assign(
        result=list(map(_result, records)),
        changes=list(map(_changes, records)),
        gain=rows["speedup"].where(rows["runs_at_this_size"]),
    )
    bad_news = pd.concat([summary.slower_calls(table), table[table["best_parameters"] == ""]])
    return pd.concat([bad_news.assign(is_bad_news=True), table.drop(bad_news.index).assign(is_bad_news=False)])


def _tables(rows: pd.DataFrame) -> str:
    return listing([table_phrase(*key) for key in dict.fromkeys(catalog.table_keys(rows))], _MOST_LISTED, "; ")


def _slower(rows: pd.DataFrame, notes: Sequence[str]) -> Caveat:
    slower = summary.slower_calls(rows)
    calls = [f"With the winner, {summary.times_in_words(row)}." for _, row in slower.head(_MOST_LISTED).iterrows()]
    said = [*calls, *(note for note in notes if _SLOWER in note)]
    advice = "A winner is chosen over several sizes. If one of these matters to you, measure that size alone."
    return Caveat(f"{count(len(slower), 'call') if calls else 'Some calls'} got slower", said and [*said, advice])


def _timeouts(rows: pd.DataFrame) -> Caveat:
    # All sizes of a kernel are timed in the same trials, so each row of a table has the same count.
    tables = rows[rows["timed_out"] > 0].drop_duplicates(["kernel", "precision"])
    said = f"Trials timed out for {_tables(tables)}. Measure again with a longer timeout, or at a smaller size."
    return Caveat(f"{count(int(tables['timed_out'].sum()), 'trial')} timed out", [said] if len(tables) else [])


def _failures(table: pd.DataFrame) -> Caveat:
    failed = table[table["result"] == "failed"]
    said = f"Too few trials worked to compare for {_tables(failed)}. The run's files give the causes."
    return Caveat("Some kernels failed", [said] if len(failed) else [])


def _not_reached(table: pd.DataFrame, notes: Sequence[str]) -> Caveat:
    started = table[table["result"] == "not reached"]
    said = [note for note in notes if _NOT_REACHED in note]
    said += [f"No parameters were compared for {_tables(started)}."] if len(started) else []
    return Caveat("Some kernels were not reached", said and [*said, "Measure again with more time, or fewer kernels."])


def _other_library(rows: pd.DataFrame, version: str | None) -> Caveat:
    other = rows[(rows["method"] == summary.WHOLE_CALLS) & (rows["library_version"] != version)]
    if version is None or other.empty:
        return Caveat("", [])
    measured = series(list(other["library_version"].unique()))
    said = [f"These times may not hold for CLBlast {version}."]
    if len(kept := other[other["shipped_version"] != version]):
        said.append(
            f"This run did not time {summary.what_ships(version)} for {_tables(kept)}. "
            "There the gain is over the parameters of the CLBlast that it measured."
        )
    return Caveat(f"Measured with CLBlast {measured}, not {version}", said, is_bad_news=False)


def _noise(rows: pd.DataFrame) -> Caveat:
    """Warns of small gains in tuner output. `tunescope measure` times its winners again, and so needs no warning."""
    gains = summary.usable_speedups(rows[rows["method"] != summary.WHOLE_CALLS])["speedup"]
    said = "The lowest of many noisy times tends to be too low. A second run shows which small gains hold."
    is_small = gains.between(1, NOISE, inclusive="neither").any()
    return Caveat(f"Under {NOISE - 1:.0%} may be noise", [said] if is_small else [], is_bad_news=False)


def largest_gain(warehouse: Warehouse, version: str, reference: Reference) -> float:
    """Returns the largest speedup that a reference found over the parameters that `version` gives its device."""
    return max(reference.own_slowdowns(catalog.tables(warehouse, version)).values(), default=1)


def file_caveats(run: Run) -> list[Caveat]:
    return [
        Caveat(
            f"{count(len(run.skipped), 'file')} gave no timings",
            [f"{file}: {_ADVICE_ON_A_FLAG.sub('', reason)}" for file, reason in run.skipped[:_MOST_LISTED]],
        ),
        Caveat(
            "Check the files", [f"In this run, {kernels_in_words(warning)}." for warning in run.warnings[:_MOST_LISTED]]
        ),
    ]


def report(warehouse: Warehouse, version: str | None, run: Run, rows: pd.DataFrame) -> Report:
    """Reports on some of the rows that `rows_of` returned for a run. There must be at least one."""
    answer, table = summary.answer(warehouse, version, rows), _table(rows)
    verdict, *rest = _SENTENCE_END.split(_for_a_page(answer.verdict))
    details = " ".join(rest)
    notes = [_for_a_page(note) for note in run.notes]
    caveats = [
        _slower(rows, notes),
        _timeouts(rows),
        _failures(table),
        _not_reached(table, notes),
        *file_caveats(run),
        _other_library(rows, version),
        _noise(rows),
    ]
    if (rows["status"] == UNFINISHED).any():
        caveats.insert(0, Caveat("How to resume it", [details], is_bad_news=False))
    others = [note for note in notes if not any(words in note for words in (_NOT_REACHED, _SLOWER, _TIMED_OUT))]
    caveats.append(Caveat(f"{count(len(others), 'note')} from the run", others, is_bad_news=False))
    return Report(
        verdict,
        answer.warnings,
        [caveat for caveat in caveats if caveat.sentences],
        [details, *map(_for_a_page, answer.notes)],
        table,
    )
