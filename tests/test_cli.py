import subprocess
import sys

import pytest

import cladescan
from cladescan.cli import app

COMMANDS = "demo", "scan", "locus", "snps", "haplotypes", "trees", "simulate", "power"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_function_has_an_example(command, capsys):
    app([command, "--help"])
    assert f"cladescan {command} " in capsys.readouterr().out.split("\n", 1)[1]
    assert ">>>" in getattr(cladescan, {"trees": "build_trees"}.get(command, command)).__doc__


def test_help_loads_no_numerical_library():
    code = "import sys, cladescan.cli as c; c.main(['scan', '-h']); exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_bad_input_ends_with_one_message(tmp_path):
    arguments = ["scan", "nowhere.bed", "--panel", "p.vcf", "--map", "m", "--out", "out"]
    command = [sys.executable, "-m", "cladescan", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "nowhere.bed" in done.stderr
