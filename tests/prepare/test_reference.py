import pickle
from dataclasses import replace

import numpy as np
import pytest

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.region import Region
from cladescan.options.panel import PanelOptions
from cladescan.prepare.reference import open_reference
from tests.prepare.studies import (
    MAP,
    STATUS,
    named,
    on_chromosome,
    opened,
    simulated,
    statuses,
    unphased,
    window_of,
    write_vcf,
)

PANEL, STUDY = simulated()


def test_panel_keep(tmp_path):
    (tmp_path / "keep").write_text("r7\nr2\nr50")
    reference = open_reference(PANEL, MAP, PanelOptions(panel_keep=tmp_path / "keep"))
    panel = pickle.loads(pickle.dumps(reference)).read(Region("chr1"))
    assert panel.samples.iid.tolist() == ["r2", "r7", "r50"]
    assert (panel.haplotypes == PANEL.haplotypes[:, [4, 5, 14, 15, 100, 101]]).all()


def test_a_phased_study_is_its_own_panel_whatever_the_trait():
    reference = opened(STUDY, None, panel_size=60)[1]
    assert reference.num_haplotypes == 60 and "its own panel" in reference.notes[0]
    other = [replace(STATUS, values=np.sort(STATUS.values))]
    assert (opened(STUDY, None, other, panel_size=60)[1].people == reference.people).all()
    assert (opened(STUDY, None, panel_size=60, seed=2)[1].people != reference.people).any()
    expected = STUDY.haplotypes[:, reference.people].reshape(-1, 60)
    assert (reference.read(Region("1")).haplotypes == expected).all()


def test_a_failed_site_does_not_return_through_the_studys_own_panel():
    phase = STUDY.haplotypes.copy()
    phase[2, 1:40:2] = phase[3, 0] = -1
    window = window_of(replace(STUDY, haplotypes=phase), None)
    assert statuses(window)[2:4] == ["failed_missingness", "match"]
    assert window.panel.variants.id[:3].tolist() == ["rs0", "rs1", "rs3"]
    assert window.panel.haplotypes.max() == 1
    assert (window.panel.variants.id[window.typed_rows] == window.typed.variants.id).all()


def test_a_large_panel_is_cut_to_the_people_who_match():
    stranger = simulated(seed=2)[0].haplotypes
    mixed = Panel(PANEL.variants, np.hstack((stranger, PANEL.haplotypes)), named("r", 200))
    reference = opened(STUDY, mixed, panel_size=120)[1]
    assert reference.num_haplotypes == 120 and (reference.people >= 100).all()
    assert "120 that best match" in reference.notes[0]
    other = [replace(STATUS, values=np.sort(STATUS.values))]
    again = opened(STUDY, mixed, other, panel_size=120, region="1:1-30000")[1]
    assert (again.people == reference.people).all()
    assert opened(STUDY, mixed, panel_size="all")[1].num_haplotypes == 400


def test_refusals(tmp_path):
    huge = Panel(PANEL.variants.take(slice(2)), np.zeros((2, 10_002), np.uint8), named("r", 5001))
    elsewhere = GeneticMap(np.array([10**7, 2 * 10**7]), np.array([0.0, 10]))
    for study, panel, options, message in (
        (unphased(STUDY), None, {}, "not phased.*--panel"),
        (STUDY, huge, {"panel_size": "all"}, "from 4 to 10,000"),
        (STUDY, on_chromosome(PANEL, "2"), {}, "The study has 1; the panel has 2"),
        (STUDY, PANEL, {"map": None}, "--map.*--cm-per-mb"),
        (STUDY, PANEL, {"map": elsewhere}, "another chromosome or genome build"),
    ):
        with pytest.raises(InputError, match=message):
            opened(study, panel, **options)
    path = write_vcf(tmp_path / "panel.vcf", STUDY)
    path.write_text(path.read_text().replace("0|1\n", "0/1\n", 1))
    with pytest.raises(InputError, match="unphased heterozygotes, as in p399.*Phase it"):
        window_of(STUDY, path)


def test_an_extended_map_is_mentioned():
    short = GeneticMap(np.array([20_000, 600_000]), np.array([0.0, 1]))
    assert "18,000 bp on chromosome 1" in opened(STUDY, PANEL, map=short)[1].notes[0]
    assert not opened(STUDY, PANEL, map=None, cm_per_mb=1)[1].notes
