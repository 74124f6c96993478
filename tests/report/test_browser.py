"""Every report, opened in a real browser at laptop and phone width."""

import os
from dataclasses import replace

import numpy as np
import pytest
from selenium import webdriver

import cladescan
from cladescan.io.write_study import write_plink
from tests.example_files import example

TRAIT, COVARIATE = "<b>ill</b>$x_{$&amp;", "<i>age</i>"
SNP, FILE = "<u>rs", "<s>study'&"
PAGES = "scan", "scan/loci/1", "snps", "haplotypes", "power"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("reports"), example()

    def renamed(holder):
        return replace(holder, variants=replace(holder.variants, id=SNP + holder.variants.id))

    study, panel, ids = renamed(data.study), renamed(data.panel), data.study.samples.iid
    files = [folder / f"{FILE}.{ending}" for ending in ("bed", "bim", "fam")]
    write_plink([study], study.samples, data.trait, *files)
    rows = (
        f"{i}\t{int(y)}\t{n % 2}\n"
        for n, (i, y) in enumerate(zip(ids, data.trait.values, strict=True))
    )
    table = folder / "traits.tsv"
    table.write_text(f"IID\t{TRAIT}\t{COVARIATE}\n" + "".join(rows))
    traits = {"pheno": table, "pheno_name": TRAIT, "covar": table, "covar_name": COVARIATE}
    reference = {"panel": panel, "map": data.map}
    cladescan.scan(files[0], **reference, **traits, null_draws=200, out=folder / "scan")
    cladescan.snps(files[0], **traits, out=folder / "snps")
    first = np.searchsorted(study.variants.pos, panel.variants.pos[data.causal[0].row])
    markers = list(study.variants.id[first - 1 : first + 2])
    cladescan.haplotypes(files[0], **traits, markers=markers, out=folder / "haplotypes")
    cladescan.power(**reference, cases=100, controls=100, studies=1, out=folder / "power")
    return folder


@pytest.fixture(scope="module")
def browser(program, tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage"
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*flags.split(), *["no-sandbox"] * as_root]:
        options.add_argument(f"--{flag}")
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('profile')}")
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


def test_reports_fit_work_offline_and_show_names_as_text(browser, reports):
    for page in PAGES:
        path = reports / page / "report.html"
        assert "person1" not in path.read_text()
        for width in (1280, 375):
            metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            browser.get(path.as_uri())
            ask = browser.execute_script
            assert ask("return document.documentElement.scrollWidth") <= width, page
            assert ask("return performance.getEntriesByType('resource').length") == 0, page
            assert min(ask("return [...document.images].map(i => i.naturalWidth)")) > 300, page
        assert ask("return document.querySelectorAll('b, i, u, s, script').length") == 0, page
        for name in () if page == "power" else (TRAIT, COVARIATE, SNP, FILE):
            assert name in ask("return document.body.textContent"), (page, name)

    browser.get((reports / "scan" / "report.html").as_uri())
    verdict = browser.find_element("css selector", "h1 ~ .verdict")
    assert "Several alleles" in verdict.text
    verdict.find_element("tag name", "a").click()
    assert browser.execute_script("return document.querySelector(':target ~ figure img') !== null")
    browser.find_element("link text", "Full page").click()
    assert browser.current_url.endswith("loci/1/report.html")
