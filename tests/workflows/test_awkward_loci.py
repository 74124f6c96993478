"""Studies and requests that are unlike the example."""

from dataclasses import replace

import numpy as np
import pytest

import cladescan
from cladescan import InputError, Samples, Study, Trait
from cladescan.simulation.mosaic import simulate_study
from cladescan.workflows import locus_window, tree_files
from tests.example_files import example, inputs

REGION = "1:639000-699000"


def typed_allele(risk, cases, controls):
    """A short phased study in which the one causal SNP is typed, its trait, and that SNP's row."""
    data = example()
    variants, site = data.panel.variants, data.causal[1]
    chip = np.isin(variants.pos, data.study.variants.pos) & (abs(variants.pos - 669_000) < 100_000)
    rows = np.union1d(np.flatnonzero(chip), [site.row])
    alleles = simulate_study(
        data.panel.haplotypes,
        data.map.at(variants.pos),
        cases=cases,
        controls=controls,
        causal=[replace(site, het_risk=risk, hom_risk=risk**2)],
        rows=rows,
        ne=11418,
        rng=np.random.default_rng(0),
    )
    samples = Samples(np.array([f"subject{n}" for n in range(cases + controls)], object))
    study = Study(variants.take(rows), samples, alleles.sum(axis=2, dtype=np.int8), alleles)
    trait = Trait("disease", np.repeat([1.0, 0.0], (cases, controls)), True)
    return study, trait, int(np.searchsorted(rows, site.row))


def run(study, trait, **options):
    settings = {"region": REGION, "null_draws": 100, **options}
    return cladescan.locus(**inputs(study, trait) | settings)


def test_one_strong_allele_of_a_skewed_trait_gains_nothing_from_more_mutations():
    study, _, row = typed_allele(1, 1000, 1000)
    level = np.exp(0.75 * study.calls[row] + 0.5 * np.random.default_rng(0).normal(size=2000))
    result = run(study, Trait("level", level, False))
    assert result.log10_bf[1] > 50
    for factors in (result.log10_bf, result.locus_log10_bf):
        assert np.ptp(list(factors.values())) < 4
    assert max(mutation.tag_snps[0]["r2"] for mutation in result.larger) > 0.99


def test_outliers_of_a_skewed_trait_are_no_association():
    study, _, _ = typed_allele(1, 300, 300)
    levels = np.exp(1.5 * np.random.default_rng(0).normal(size=(8, 600)))
    verdicts = [run(study, Trait("t", level, False), max_mutations=2).verdict for level in levels]
    assert verdicts == ["none"] * 8


def test_conditioning_on_a_snp_with_missing_calls_leaves_none_of_its_signal():
    study, _, row = typed_allele(1, 500, 500)
    level = study.calls[row] + 0.3 * np.random.default_rng(0).normal(size=1000)
    calls = study.calls.copy()
    calls[row, ::25] = -1
    study = replace(study, calls=calls, haplotypes=None)
    result = run(study, Trait("level", level, False), condition=study.variants.id[row])
    assert result.verdict == "none"
    assert "40 people lack a --condition SNP and were left out." in result.run["notes"]


def test_frequencies_are_those_of_the_study_whatever_the_covariates():
    study, trait, row = typed_allele(3, 100, 1500)
    plain = run(study, trait, min_info=0).snps
    adjusted = run(study, trait, condition=study.variants.id[row], min_info=0).snps
    assert adjusted["alt_freq"].to_numpy() == pytest.approx(plain["alt_freq"].to_numpy(), abs=1e-4)


def test_a_name_that_two_snps_share_is_refused_and_their_places_are_taken():
    study, trait, row = typed_allele(3, 200, 200)
    variants, ids = study.variants, study.variants.id.copy()
    ids[[0, row]] = "twice"
    swapped = replace(variants, id=ids, ref=variants.alt, alt=variants.ref)
    study = Study(swapped, study.samples, 2 - study.calls)
    place = f"1:{variants.pos[row]}:{variants.alt[row]}:{variants.ref[row]}"
    with pytest.raises(InputError, match=f"could be any of .*{place}"):
        run(study, trait, condition="twice")
    assert run(study, trait, condition=place).verdict == "none"


def test_people_who_do_not_differ_are_refused():
    study, trait, _ = typed_allele(1, 20, 20)
    with pytest.raises(InputError, match="do not differ"):
        run(Study(study.variants, study.samples, 0 * study.calls), trait)


@pytest.mark.parametrize("named_as_panel", [False, True])
def test_no_figure_draws_one_haplotype_of_a_person_in_the_study(named_as_panel):
    study, trait, _ = typed_allele(3, 30, 30)
    haplotypes = study.haplotypes.reshape(len(study.variants), -1).astype(np.uint8)
    panel = cladescan.Panel(study.variants, haplotypes, study.samples) if named_as_panel else None
    figure = run(study, trait, panel=panel).plot()
    [picture] = (image for axes in figure.axes for image in axes.images)
    assert 1 < len(np.unique(picture.get_array().data, axis=0)) <= 120 // 20
    assert not any(axes.containers for axes in figure.axes)


def test_a_locus_covers_its_region_however_coarse_the_grid():
    study, trait, row = typed_allele(3, 300, 300)
    settings = {"region": "1:1-1000000", "spacing": 1_000_000, "null_draws": 100}
    [locus] = cladescan.scan(**inputs(study, trait), **settings).loci.values()
    assert locus.region.holds(study.variants.pos[row])


def test_the_demo_does_not_replace_a_scan(tmp_path):
    study, trait, _ = typed_allele(1, 20, 20)
    cladescan.scan(**inputs(study, trait), out=tmp_path, loci=False, report=False)
    with pytest.raises(InputError, match="would overwrite"):
        cladescan.demo(out=tmp_path)


def test_conditioning_on_another_chromosome_needs_no_map_of_it(genome, tmp_path):
    (tmp_path / "2.map").write_text("pos chr cM\n1 2 0\n150000 2 0.15\n")
    position = genome.scan(region="5").snps.filter("typed")["pos"][0]
    settings = {"region": "2", "map": tmp_path / "2.map", "cm_per_mb": None}
    plain, adjusted = (
        genome.scan(**settings, condition=names).scan["log10_bf1"].max()
        for names in ([], [f"5:{position}"])
    )
    assert 0 < abs(adjusted - plain) < 1


def test_a_first_region_without_a_start_is_not_taken_for_a_title(tmp_path):
    (tmp_path / "known.bed").write_text("chr1\tNA\t700000\tA\nchr1\t100000\t200000\tB\n")
    with pytest.raises(InputError, match="line 1: expected a position"):
        cladescan.scan(**inputs(), regions=tmp_path / "known.bed")


def level_raised_by(*positions):
    study = example().study
    rows = np.searchsorted(study.variants.pos, positions)
    noise = np.random.default_rng(0).normal(size=4000)
    return Trait("level", study.calls[rows].sum(axis=0) + noise, False)


def test_one_allele_outside_the_region_is_not_called_several():
    result = run(example().study, level_raised_by(738_673), max_mutations=2)
    assert (result.verdict, result.mutations[0].name) == ("one_suffices", "snp738673")
    assert (str(result.region), str(result.asked_region)) == ("1:639000-788673", REGION)
    assert f"peaks outside {REGION}" in result.sentence


def test_a_peak_beyond_the_users_trees_leaves_no_verdict(tmp_path, caplog, monkeypatch):
    data, trait, trees = example(), level_raised_by(738_673), [tmp_path / "locus.trees"]
    monkeypatch.setattr(tree_files, "OVERHANG", 10_000)
    cladescan.build_trees(panel=data.panel, map=data.map, region=REGION, spacing=1000, out=trees[0])
    with pytest.raises(InputError, match="no verdict: a much stronger SNP at 1:738673"):
        run(data.study, trait, max_mutations=2, trees=trees)
    adjusted = run(data.study, trait, max_mutations=2, trees=trees, condition=["1:738673"])
    assert adjusted.verdict == "none"
    scanned = cladescan.scan(**inputs(None, trait), region=REGION, trees=trees, spacing=1000)
    assert scanned.regions["verdict"].to_list() == [None] and "1:738673" in caplog.text


def test_a_peak_beyond_the_limit_on_variants_leaves_no_verdict(monkeypatch):
    room = locus_window._room_for_branches
    monkeypatch.setattr(  # The region has 153 variants, and the wider one 404.
        locus_window, "_room_for_branches", lambda n, window: room(n * 40, window)
    )
    with pytest.raises(InputError, match=r"no verdict: .* has too many variants"):
        run(example().study, level_raised_by(738_673), max_mutations=2)


def test_several_alleles_stand_beside_a_stronger_signal_outside():
    data = example()
    far = data.study.calls[np.searchsorted(data.study.variants.pos, 900_000)]
    level = data.trait.values + 0.3 * far
    result = run(data.study, Trait("level", level, False), max_mutations=2)
    assert (result.verdict, str(result.region)) == ("several", REGION)
