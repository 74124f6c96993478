import subprocess

import pytest

from tests.naive.genotype_files import WRITERS, write_vcf


@pytest.fixture(scope="session")
def run(program):
    """`run("bcftools", ...)` is what that program prints."""

    def run(name, *arguments):
        modest = ["--threads", "1", "--memory", "700"] if name == "plink2" else []
        command = [program(name), *map(str, arguments), *modest]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def write(run):
    """`write(folder, ending, study)` is the path of the study in that format."""

    def write(folder, ending, study, name="study"):
        path = folder / f"{name}.{ending}"
        if ending in WRITERS:
            return WRITERS[ending](path, study)
        plain = write_vcf(folder / f"{name}.vcf", study)
        if ending == "pgen":
            run("plink2", "--vcf", plain, "--make-pgen", "--out", folder / name)
        else:
            run("bcftools", "view", "-Ob" if ending == "bcf" else "-Oz", "-o", path, plain)
        return path

    return write
