"""The manual's links, names and commands are those of the code."""

import os
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import httpx
import pytest
import typer

import tilebook as package
from support.servers import file_of, result_for
from tilebook import Client
from tilebook.cli import app
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.jobs.request import problems_of

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]

MODEL = "Qwen/Qwen3-8B-FP8"
# These install packages or need a GPU. A service from `Site` stands in for `scripts/start`.
NOT_RUN = re.compile(r"pip install|-m venv|^scripts/|^source |^echo |vllm serve|^tilebook bench")
# What these print depends on the machine, or on a GPU's timings.
OUTPUT_VARIES = re.compile(r"tilebook (doctor|tune)")
BOOK_ID = re.compile(r"\b[0-9a-f]{16}\b")


def commands_of(page):
    """Each command in the page's shell blocks, with the lines of output that are shown under it."""
    for language, block in re.findall(r"```(sh|console)\n(.*?)```", page.read_text(), re.DOTALL):
        block = block.replace("\\\n", " ")
        for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:] if language == "console" else block.splitlines():
            command, *shown = part.splitlines()
            yield command, [line.removesuffix("...") for line in shown]


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_reference_is_current():
    pages = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["pages"]()
    assert [file.name for file, text in pages.items() if file.read_text() != text] == [], "run write_reference.py"


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in links_of(page):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert {DOCS / path for path, _ in links_of(index)} == set(DOCS.rglob("*.md")) - {index}


def test_every_public_name_and_setting_is_documented():
    api, settings = ((DOCS / "reference" / name).read_text() for name in ("python.md", "settings.md"))
    assert [name for name in package.__all__ if not re.search(rf"\b{name}\b", api)] == []
    files = (file for folder in ("client", "kernels", "service", "tuner") for file in (ROOT / folder).rglob("*.py"))
    variables = {name for file in files for name in re.findall(r'"(TILEBOOK_[A-Z_]+)"', file.read_text())}
    assert "TILEBOOK_BOOK" in variables
    assert [name for name in variables if f"`{name}`" not in settings] == []


def test_every_command_shown_has_valid_arguments():
    lines = [line.replace('"$(', "ID; ") for page in PAGES for line, _ in commands_of(page)]
    calls = [call for line in lines for call in re.findall(r"(?:^ *|bin/|\$\(|; |=\S+ )tilebook ([^#&>;)]*)", line)]
    assert len(calls) > 30
    for call in calls:
        command, arguments = typer.main.get_command(app), shlex.split(call)
        while arguments and arguments[0] in getattr(command, "commands", {}):
            command = command.commands[arguments.pop(0)]
        command.make_context(call, arguments)


@pytest.fixture
def follow(site, tilebook, monkeypatch):
    """Runs a page's commands in order, as its reader would, and gives the service and the id of `book.json`."""
    (site.folder / "examples").symlink_to(ROOT / "examples")
    (site.folder / MODEL).mkdir(parents=True)  # a folder wins over the Hub's model of that name
    (site.folder / MODEL / "config.json").symlink_to(ROOT / "examples/qwen3-8b-sizes.json")
    # With every result in the file already, `tune --out` needs no GPU.
    book = file_of(*map(result_for, problems_of({"model": package.load_config(MODEL), "gpu": "h100"}).problems))
    (site.folder / "book.json").write_bytes(book)
    book_id = parse_book(book).id

    def run(page, server=None):
        for command, shown in commands_of(page):
            if NOT_RUN.search(command):
                continue
            command = BOOK_ID.sub(book_id, re.sub(r"http://[\w.]+:8000", server.url if server else "", command))
            if command.startswith("export "):
                exported = subprocess.check_output(["bash", "-ec", f"{command}; env"], text=True)
                for name, value in re.findall(r"^(TILEBOOK_\w+)=(.*)", exported, re.MULTILINE):
                    monkeypatch.setenv(name, value)
                continue
            program, *arguments = shlex.split(os.path.expandvars(command), comments=True)
            if program == "curl":
                assert httpx.get(*arguments).json()["source"] == "measured"
            elif arguments[0] == "serve":  # on a free port of loopback, and not the one that the page shows
                server = site.serve(**{name: os.environ[name] for name in ("TILEBOOK_TOKEN", "TILEBOOK_READ_TOKEN")})
            else:
                assert program == "tilebook"
                status, out, err = tilebook(*arguments)
                assert status == 0, f"{command}: {out}{err}"
                printed = " ".join(out.split())
                missing = [line for line in shown if " ".join(BOOK_ID.sub(book_id, line).split()) not in printed]
                assert OUTPUT_VARIES.match(command) or missing == [], f"{command} printed:\n{out}"
        return server, book_id

    return run


def test_the_readmes_commands_run(site, follow):
    server, _ = follow(ROOT / "README.md", site.serve(TILEBOOK_GPU="h100"))
    assert 'tilebook_lookups_total{source="measured"} 2.0' in server.http.get("/metrics").text


def test_the_tutorial_pins_the_imported_book_and_nothing_else(site, follow):
    site.add(result_for(make_problem(16, 256, 512, gpu="h100")))
    server, book_id = follow(DOCS / "tutorial.md")
    with Client(server.url, token=os.environ["TILEBOOK_READ_TOKEN"]) as reader:
        pinned, live = (parse_book(reader.book("h100", book_id=name).data).id for name in ("prod", None))
    assert pinned == book_id != live
