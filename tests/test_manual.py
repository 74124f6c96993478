import json
import os
import re
import subprocess
import sys
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from cladescan.options.run import RunOptions

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_tutorial_runs_and_finds_what_it_says(shared, program, tmp_path):
    program("bcftools")
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "DATA": str(shared / "data"), "PATH": path}
    for kind, runner in (("sh", ["bash", "-euo", "pipefail"]), ("python", [sys.executable])):
        script = "".join(re.findall(f"```{kind}\n(.*?)```", text, re.DOTALL))
        command = [*runner, "-c", script]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert "Several alleles" in done.stdout
    found, left = (
        json.loads((tmp_path / f / "locus.json").read_text()) for f in ("locus", "conditioned")
    )
    rare, common = sorted(found["mutations"], key=lambda mutation: mutation["frequency"])
    assert rare["odds_ratio"] < 1 < common["odds_ratio"]
    assert (len(rare["panel_carriers"]), len(common["panel_carriers"])) == (8, 33)
    assert left["verdict"] == "one_suffices" and left["mutations"][0]["frequency"] > 0.2


def test_links_lead_to_pages_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, target, anchor)


def test_every_option_is_in_the_manual():
    manual, names = "".join(page.read_text("utf-8") for page in PAGES), set()
    for module in (ROOT / "src" / "cladescan" / "options").glob("[a-z]*.py"):
        for value in vars(import_module(f"cladescan.options.{module.stem}")).values():
            if isinstance(value, type) and issubclass(value, RunOptions):
                names |= {field.name.replace("_", "-") for field in fields(value)}
    assert len(names) > 50
    missing = [name for name in names if not re.search(f"--(no-)?{name}(?![\\w-])", manual)]
    assert missing == ["zero-one"] and "`--1`" in manual
