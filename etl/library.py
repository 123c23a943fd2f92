"""Adding and removing sources: the rules for names, over the store and what ships."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc

from etl import limits
from etl.errors import TunescopeError, UnknownNameError
from etl.ingest.history import SHORT_ID
from etl.shipped import shipped_sources
from etl.sources import Source
from etl.store import Store
from etl.wording import Reporter, excerpt, listing

# The quoted name is part of a file name, which most file systems cap at 255 bytes.
_QUOTED_NAME_BYTES = 230


@dataclass(frozen=True)
class Outcome:
    added: list[Source]
    already_there: list[Source]


def check_name(name: str) -> None:
    if not name.strip() or name != name.strip() or not name.isprintable():
        raise TunescopeError(f"{excerpt(name)} cannot be a name: use --as with visible characters.")
    if len(name) > limits.NAME_CHARACTERS or len(quote(name, safe="")) > _QUOTED_NAME_BYTES:
        raise TunescopeError(f"The name {excerpt(name)} is too long: use --as with a shorter one.")


def add(store: Store, sources: Sequence[Source], *, overwrite: bool = False) -> Outcome:
    """Keeps all of the sources, or none. A name in use is an error, unless its content is the same."""
    names = [source.name for source in sources]
    for name in names:
        check_name(name)
        if names.count(name) > 1:
            raise TunescopeError(f"Two of the sources would be named '{name}'. Add them one by one, with --as.")
    outcome = Outcome([], [])
    with store.changing():
        shipped = {source.name: source for source in shipped_sources()}
        present = shipped | {source.name: source for source in store.read(names).sources}
        taken = {*present, *store.names()}
        for source in sources:
            old = present.get(source.name)
            if old and old.same_content(source):
                outcome.already_there.append(source)
            elif source.name in shipped:
                raise TunescopeError(f"'{source.name}' ships with Tunescope, with other content. Name yours with --as.")
            elif source.name in taken and not overwrite:
                raise TunescopeError(
                    f"'{source.name}' is already there, with other content. Use --as for another name, or --replace."
                )
            else:
                outcome.added.append(source)
        if outcome.added:
            store.put(outcome.added)
    return outcome


def loaded_commits(store: Store) -> set[tuple[str, str]]:
    """The name and commit of each version that came from a history."""
    versions = [source for source in store.outline().sources if "commit" in source.details]
    return {(source.details.get("tag", source.name), source.details["commit"]) for source in versions}


def add_history(store: Store, sources: Sequence[Source], report: Reporter) -> list[Source]:
    """Keeps a history's new versions, all or none, and returns them. The last source is the history itself."""
    *versions, history = sources
    check_name(history.name)
    with store.changing():
        present = {source.name: source for source in (*shipped_sources(), *store.outline().sources)}
        if old := present.get(history.name):
            if old.kind != "history":
                raise TunescopeError(f"'{history.name}' is already the name of a {old.kind}. Use --as for another.")
            known = pc.is_in(old.rows["blob_id"], history.rows["blob_id"].combine_chunks())
            history = replace(history, rows=pa.concat_tables([old.rows.filter(pc.invert(known)), history.rows]))
        added = []
        for version in versions:
            old = present.get(version.name)
            if old and not old.same_content(version):
                name = version.details["commit"][:SHORT_ID]
                report(f"Warning: '{version.name}' is already there with other content; this one is kept as {name}.")
                version = replace(version, name=name, details=version.details | {"tag": version.name})
                old = present.get(name)
            # A shipped release gains its date and subject. What a user added by hand stays theirs.
            if not old or not old.details:
                added.append(version)
        if added:
            store.put([*added, history])
    return added


def remove(store: Store, name: str) -> None:
    """Drops a source; a history takes its versions with it."""
    with store.changing():
        names = store.names()
        shipped = next((source for source in shipped_sources() if source.name == name), None)
        if shipped and (name not in names or any(map(shipped.same_content, store.read([name]).sources))):
            raise TunescopeError(f"'{name}' ships with Tunescope and cannot be removed.")
        if name not in names:
            known = f"Added so far: {listing(names)}." if names else "Nothing has been added."
            raise UnknownNameError(f"Nothing is named {excerpt(name)}. {known}")
        commits = [source for source in store.outline().sources if "commit" in source.details]
        store.delete([*(commit.name for commit in commits if commit.details["origin"] == name), name])
