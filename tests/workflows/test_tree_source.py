import json
import pickle

import msprime
import numpy as np
import pytest
import tskit

from cladescan import GeneticMap, InputError, Panel, Region, Samples, Variants, build_trees
from cladescan.cli import main
from cladescan.genealogy.builders import REACH
from cladescan.genealogy.fit import best_clade_r2
from cladescan.options.trees import TreeOptions
from cladescan.prepare.reference import open_reference
from cladescan.workflows import trees as trees_workflow
from cladescan.workflows.tree_source import open_trees
from validation.tree_peers import infer

MAP = GeneticMap.constant(1.0)
GRID = np.arange(5_000, 600_000, 5_000)


def history(seed, **model):
    ancestry = msprime.sim_ancestry(
        30,
        population_size=1e4,
        sequence_length=600_000,
        recombination_rate=1e-8,
        random_seed=seed,
        **model,
    )
    return msprime.sim_mutations(ancestry, 1.25e-8, model="binary", random_seed=seed)


def panel_of(sequence):
    pos = sequence.sites_position.astype(np.int64)
    text = (np.full(len(pos), word, object) for word in ".AG")
    people = Samples(np.array([f"p{i}" for i in range(30)], object))
    return Panel(Variants("7", pos, *text), sequence.genotype_matrix().astype(np.uint8), people)


def source(panel, *files, **options):
    chosen = TreeOptions(trees=tuple(map(str, files)), **options)
    return open_trees(open_reference(panel, MAP, chosen), chosen, 1)


def fit(panel, *files, **options):
    """The mean r² of the panel's variants with their best clades."""
    panel = panel.take(np.ptp(panel.haplotypes, axis=1) > 0)
    (trees,) = source(panel, *files, **options).at(panel, MAP, panel.variants.pos)
    np.testing.assert_allclose(trees.prior.sum(axis=1), 1, rtol=1e-5)
    return best_clade_r2(trees.children, np.arange(len(trees)), panel.haplotypes).mean()


def named(sequence, names, table="individuals"):
    tables = sequence.dump_tables()
    rows = getattr(tables, table)
    padded = [json.dumps({"name": name}).encode() for name in names]
    rows.packset_metadata(padded + [b""] * (len(rows) - len(names)))
    return tables.tree_sequence()


@pytest.fixture(scope="module")
def truth():
    return history(1)


@pytest.fixture(scope="module")
def panel(truth):
    return panel_of(truth)


@pytest.fixture
def saved(tmp_path):
    def save(sequence, name="other.trees"):
        sequence.dump(tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize("method", ["paint", "treesim"])
def test_saved_trees_are_those_built_on_the_fly(panel, tmp_path, method):
    options = {"method": method, "tree_samples": 2, "ne": 20_000}
    result = build_trees(
        panel=panel, map=MAP, region="chr7:1-60000", out=tmp_path / "a.trees", **options
    )
    assert [file.name for file in result.files] == ["a.trees", "a.2.trees"]
    loaded = pickle.loads(pickle.dumps(source(panel, *result.files, branch_prior="rare")))
    built = source(panel, branch_prior="rare", **options).at(panel, MAP, GRID[:12])
    for ours, theirs in zip(built, loaded.at(panel, MAP, GRID[:12]), strict=True):
        np.testing.assert_array_equal(ours.children, theirs.children)
        np.testing.assert_allclose(ours.prior, theirs.prior, rtol=1e-5)
    assert (built[0].children != built[1].children).any()


@pytest.mark.parametrize("method", ["paint", "treesim"])
def test_a_tree_needs_the_panel_only_within_reach(panel, method):
    trees = source(panel, method=method)
    for position in np.array([[100_000], [199_499], [499_499], [599_000]]):
        near = panel.take(abs(panel.variants.pos - position) <= REACH)
        whole, part = (trees.at(each, MAP, position)[0].children for each in (panel, near))
        np.testing.assert_array_equal(whole, part)


def test_region_tiles_and_threads_change_no_tree(panel, monkeypatch):
    whole = build_trees(panel=panel, map=MAP, threads=1)
    assert whole.table["pos"].to_list() == GRID.tolist()
    monkeypatch.setattr(trees_workflow, "reading_tiles", lambda _, region: region.tiles(33_000))
    part = build_trees(panel=panel, map=MAP, region="7:250001-400000", spacing=10_000, threads=2)
    np.testing.assert_array_equal(part.merges, whole.merges[:, 51:80:2])


def test_ne_scales_the_map(panel):
    def merges(rate, ne):
        return build_trees(panel=panel, cm_per_mb=rate, ne=ne, region="7:1-50000").merges.tobytes()

    assert merges(1, 4 * 11418) == merges(4, 11418) != merges(1, 11418)


def test_branch_priors_order_their_weight_on_rare_clades(panel):
    def weight_on_rare(kind):
        (trees,) = source(panel, branch_prior=kind).at(panel, MAP, GRID[:1])
        return trees.prior[0] @ (trees.clades(0).sum(axis=1) <= 3)

    assert weight_on_rare("length") < weight_on_rare("rare") < weight_on_rare("uniform")


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"record_full_arg": True},
        {"end_time": 10_000},
        {"model": [msprime.DiscreteTimeWrightFisher(duration=500), "hudson"]},
    ],
    ids=["plain", "unary nodes", "several roots", "tied times"],
)
def test_a_true_genealogy_explains_its_variants(saved, model):
    sequence = history(2, **model)
    assert fit(panel_of(sequence), saved(sequence)) > 0.995


def test_tsinfer_polytomies_get_no_prior(panel, saved):
    sequence, _ = infer(panel)
    file = saved(sequence)
    assert fit(panel, file) > 0.97
    (trees,) = source(panel, file).at(panel, MAP, np.array([300_000]))
    tree = sequence.simplify().at(300_000)
    theirs = {frozenset(tree.samples(node)) for node in tree.nodes() if node != tree.root}
    ours = {frozenset(np.flatnonzero(clade)) for clade in trees.clades(0)[trees.prior[0] > 0]}
    assert ours == theirs
    assert len(ours) < 118


def test_a_gap_takes_the_nearest_tree_and_a_far_position_is_refused(truth, panel, saved):
    trees = source(panel, saved(truth.keep_intervals([[0, 200_000], [250_000, 400_000]])))
    children = trees.at(panel, MAP, np.array([199_999, 210_000, 240_000, 250_000]))[0].children
    np.testing.assert_array_equal(children[[0, 3]], children[[1, 2]])
    with pytest.raises(InputError, match="needed at 590000"):
        trees.at(panel, MAP, np.array([590_000]))


@pytest.mark.parametrize("table", ["individuals", "nodes"])
def test_names_match_a_reordered_part_of_the_panel(truth, panel, saved, table):
    names = panel.samples.iid if table == "individuals" else panel.samples.haplotype_names
    part = panel.take_people(np.random.default_rng(1).permutation(30)[:22])
    assert fit(part, saved(named(truth, names, table))) > 0.995


def test_an_unnamed_file_serves_a_kept_part_of_the_panel(truth, panel, saved, tmp_path):
    (tmp_path / "keep.txt").write_text("\n".join(panel.samples.iid[5:]))
    part = panel.take_people(np.arange(5, 30))
    trees = source(panel, saved(truth), panel_keep=tmp_path / "keep.txt")
    (whole,) = source(part, saved(named(truth, panel.samples.iid), "n.trees")).at(part, MAP, GRID)
    np.testing.assert_array_equal(trees.at(part, MAP, GRID)[0].children, whole.children)


def test_files_of_another_panel_are_refused(truth, panel, saved, tmp_path):
    ours = build_trees(panel=panel, map=MAP).sequences[0]

    def relabelled(**about):
        tables = ours.dump_tables()
        tables.metadata = {"cladescan": tables.metadata["cladescan"] | about}
        return tables.tree_sequence()

    for sequence, message in [
        (history(3), "do not explain"),
        (
            truth.simplify(np.random.default_rng(1).permutation(60).astype(np.int32)),
            "do not explain",
        ),
        (truth.keep_intervals([[300_000, 600_000]]).ltrim(), "do not explain"),
        (truth.simplify(range(40)), "40 unnamed haplotypes"),
        (named(truth, [f"q{i}" for i in range(30)]), "'p0'.*'q0'"),
        (truth.keep_intervals([]), "holds no trees"),
        (relabelled(chrom="8"), "chromosome 8"),
        (relabelled(format_version=2), "newer cladescan"),
    ]:
        with pytest.raises(InputError, match=message):
            source(panel, saved(sequence, f"{len(list(tmp_path.iterdir()))}.trees"))


@pytest.mark.parametrize("length", [0, 10, 5000])
def test_a_cut_file_is_refused(truth, panel, saved, length):
    file = saved(truth)
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(InputError, match="not a whole tskit file"):
        source(panel, file)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "8"}, "no chromosome 8"),
        ({"region": "7:900000-950000"}, "outside the panel"),
        ({"region": "7:1001-1500"}, "No multiple"),
        ({"spacing": 1, "tree_samples": 9}, "at most"),
        ({"out": "."}, "is a folder"),
    ],
)
def test_bad_requests_are_refused(panel, options, message):
    with pytest.raises(InputError, match=message):
        build_trees(panel=panel, map=MAP, **options)


def test_the_plot_names_every_tip(panel):
    figure = build_trees(panel=panel, map=MAP, region=Region("7", 1, 20_000)).plot(9_000)
    assert figure.axes[0].get_title("left") + figure.axes[0].get_title() == "7:10,000"
    assert {t.get_text() for t in figure.axes[0].get_xticklabels()} == set(
        panel.samples.haplotype_names
    )


def test_the_command_writes_a_file_that_tskit_reads(shared, tmp_path, capsys):
    files = [shared / "data/hapmap2_ceu" / f"IL23R_2Mb.{end}.gz" for end in ("vcf", "b37.gmap")]
    given = ["--panel", files[0], "--map", files[1], "--region", "chr1:67,600,000-67,800,000"]
    main(["trees", *map(str, given), "--out", str(tmp_path / "il23r.trees")])
    assert "41 positions" in capsys.readouterr().out
    sequence = tskit.load(tmp_path / "il23r.trees")
    assert sequence.metadata["cladescan"]["format_version"] == 1
    site = open_reference(*files, TreeOptions()).read(Region("1", 67_705_958, 67_705_958))
    carriers, tree = np.flatnonzero(site.haplotypes[0]), sequence.at(67_705_000)
    assert set(tree.samples(tree.mrca(*carriers))) == set(carriers)
