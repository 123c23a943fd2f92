import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT, git, run
from tests.history.test_history import commit
from tests.samples import ENTRIES, table_text
from tunescope import sql
from tunescope.cli.main import main

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def shell(script, folder):
    start = f'tunescope() {{ {shlex.quote(sys.executable)} -c "from tunescope.cli.main import main; main()" "$@"; }}'
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.check_output(["bash", "-ec", f"{start}\n{script}"], cwd=folder, env=environment, text=True)


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md"])
def test_the_commands_that_the_docs_show_run(page, tmp_path):
    scripts = [block for block in blocks(ROOT / page, "sh") if block.startswith("tunescope ")]
    assert scripts
    for script in scripts:
        assert shell(script, tmp_path).strip()


def test_the_notebook_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run("export", "tunescope.duckdb")
    exec(blocks(ROOT / "docs/warehouse.md", "python")[0], {})
    assert "173 rows" in capsys.readouterr().out


def test_the_recipe_for_a_forks_ci_runs(tmp_path):
    fork = tmp_path / "fork"
    fork.mkdir()
    git(fork, "init", "-q")
    git(fork, "update-ref", "refs/remotes/origin/master", commit(fork, "First", table_text(ENTRIES[1:])))
    commit(fork, "Add a device", table_text())
    assert "1 table file placed exactly" in shell(blocks(ROOT / "docs/patch-review.md", "sh")[0], fork)


@pytest.mark.parametrize("name", main.commands)
def test_every_command_is_documented_and_its_example_parses(name):
    assert f"| `{name}" in (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    example = shlex.split(main.commands[name].help.split("Example: ")[1].split(f"tunescope {name}")[1])
    assert main.commands[name].make_context(name, example).params


def test_the_warehouse_page_lists_every_relation_and_column(warehouse):
    text = (ROOT / "docs/warehouse.md").read_text(encoding="utf-8")
    documented = {name: columns.split(", ") for name, columns in re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", text, re.M)}
    assert documented == sql.schema(warehouse).groupby("relation")["name"].agg(list).to_dict()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: Path(page).name)
def test_links_between_the_docs_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
