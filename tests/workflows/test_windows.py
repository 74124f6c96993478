"""The result does not depend on how the genome is cut up or shared out."""

import shutil
import threading
import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cladescan
from cladescan.association import window_scan
from cladescan.cli import main
from cladescan.core.errors import InputError
from cladescan.core.region import Region
from cladescan.workflows import scan_gather, scan_memory, scan_tasks
from cladescan.workflows.scan_window import window_tables
from tests.example_files import inputs
from tests.small_genome import WINDOWS, assert_close, read


@pytest.mark.parametrize("threads", [2, 3, 20])
def test_threads_agree(genome, tmp_path, threads):
    genome.scan(out=tmp_path, threads=threads)
    genome.assert_same(tmp_path)


def test_shards_agree_and_the_gathering_run_does_what_they_left(genome, tmp_path, capsys):
    for shard in ("3/3", "1/3", "20/20"):
        main(genome.command(tmp_path, "--shard", shard))
    assert "which holds 5." in capsys.readouterr().out
    assert not (tmp_path / "run.json").exists()
    assert genome.scan(out=tmp_path).run["windows"]["from_earlier_runs"] == 5
    genome.assert_same(tmp_path)


@pytest.mark.parametrize("shard", ["0/4", "5/4", "1/0", "3", "1-4", "", "-1/4"])
def test_a_bad_shard_is_refused(genome, tmp_path, shard):
    with pytest.raises(InputError, match="I from 1 to N"):
        genome.scan(out=tmp_path, shard=shard)


def test_a_shard_needs_a_folder(genome):
    with pytest.raises(InputError, match="needs --out"):
        genome.scan(shard="1/2")


def test_a_scan_in_memory_agrees_and_lists_every_site_in_order(genome):
    result, expected = genome.scan(), genome.folder / "expected"
    assert result.regions["chrom"].to_list() == ["2", "5"]
    for table, name in scan_gather.FILES.items():
        found = getattr(result, table)
        assert_close(found, read(expected / name).cast(found.schema))
    bim = [line.split() for line in (genome.folder / "study.bim").read_text().splitlines()]
    in_file = [(row[0], int(row[3])) for row in bim]
    for scanned in (result, genome.scan(region="3:50000-100000")):
        assert scanned.sites.select("chrom", "pos").rows() == in_file


def test_long_tables_are_read_from_the_folder_when_asked_for(genome, tmp_path, monkeypatch):
    out = tmp_path / "a [b]*"
    values = np.random.default_rng(1).normal(size=600)
    traits = [cladescan.Trait(name, values, False) for name in ("=1+1", "NA", "007", 'a"b')]
    held = genome.scan(out=out, traits=traits)
    monkeypatch.setattr(scan_gather, "HELD_ROWS", 0)
    lazy = genome.scan(out=out, traits=traits)
    assert lazy.snps.equals(held.snps) and lazy.scan.equals(held.scan)
    assert lazy.lazy("sites").collect().equals(held.sites)
    assert lazy.plot().axes
    genome.scan(out=out)
    with pytest.raises(InputError, match="was replaced or removed"):
        _ = lazy.sites
    shutil.rmtree(out)
    assert held.lazy("snps").collect().equals(lazy.snps)


def test_window_edges_and_regions_barely_move_a_bayes_factor(shared, monkeypatch):
    """Real haplotypes, with the cuts at the peak of a strong signal and beside it."""
    folder = shared / "data" / "hapmap2_ceu"
    inputs = {"panel": folder / "chr1.vcf.gz", "map": folder / "chr1.b37.gmap.gz", "threads": 1}
    made = cladescan.simulate(
        **inputs, region="1:65000000-70500000", cases=400, controls=400, causal="67725120:2.2"
    )
    pos = made.study.variants.pos
    study = made.study.take(np.flatnonzero(np.diff(pos // 6000)))
    study = replace(study, haplotypes=None)

    def scan(region):
        return cladescan.scan(study, traits=[made.trait], region=region, loci=False, **inputs)

    whole = scan("1:65500000-70000000")
    narrow = scan("1:67720001-67800000")
    monkeypatch.setattr(scan_memory, "TILE_BASES", 677_250)
    cut = scan("1:66500000-69000000")
    assert cut.run["windows"]["in_all"] == 4 and whole.run["windows"]["in_all"] == 1
    assert narrow.scan["log10_bf1"].max() > 5
    for part in (narrow, cut):
        inside = pl.col("pos").is_between(*(part.snps["pos"][end] for end in (0, -1)))
        for table, columns in (("scan", ["log10_bf1", "log10_bf2"]), ("snps", ["log10_bf"])):
            found, expected = (getattr(result, table).filter(inside) for result in (part, whole))
            assert found["pos"].equals(expected["pos"])
            found, expected = found[columns].to_numpy(), expected[columns].to_numpy()
            assert (abs(found - expected) < np.maximum(0.05, 0.01 * abs(expected))).all()


@given(st.lists(st.integers(1, 100), max_size=40), st.integers(1, 16), st.integers(1, 16))
def test_every_window_gets_a_share_of_the_threads(lengths, threads, most):
    tiles = [Region(str(index), 1, length) for index, length in enumerate(lengths)]
    shares = scan_tasks.share_threads(tiles, threads, most)
    assert sorted(int(tile.chrom) for tile, _ in shares) == list(range(len(tiles)))
    assert all(max(1, threads // most) <= count <= threads for _, count in shares)


@pytest.mark.parametrize(("memory", "most"), [(1e12, 3), (1, 1)])
def test_windows_keep_to_the_threads_and_the_memory(genome, monkeypatch, memory, most):
    compute, running, peaks = scan_tasks.window_tables, {}, []

    def watched(analysis, design, window, threads, advance):
        running[threading.get_ident()] = threads
        time.sleep(0.05 * most)
        peaks.append(list(running.values()))
        tables = compute(analysis, design, window, threads, advance)
        del running[threading.get_ident()]
        return tables

    monkeypatch.setattr(scan_tasks, "window_tables", watched)
    monkeypatch.setattr(scan_memory, "available_memory", lambda: memory)
    genome.scan(threads=3)
    assert max(map(len, peaks)) == most and max(map(sum, peaks)) == 3


@pytest.mark.parametrize("spacing", [5000, 50_000])
def test_the_memory_estimate_covers_the_sums_of_a_dense_panel(monkeypatch, spacing):
    estimates, sizes = [], []
    estimate, reduce = scan_memory.window_bytes, window_scan.reduce_loads

    def for_one_more_thread(analysis, design, window, *more):
        one, two = (estimate(analysis, design, window.core, threads) for threads in (1, 2))
        estimates.append(two - one)
        return window_tables(analysis, design, window, *more)

    def measured(*arguments):
        sums = reduce(*arguments)
        sizes.append(sums.tip_linear.nbytes + sums.powers.nbytes)
        return sums

    monkeypatch.setattr(scan_tasks, "window_tables", for_one_more_thread)
    monkeypatch.setattr(window_scan, "reduce_loads", measured)
    cladescan.scan(**inputs(), spacing=spacing, loci=False)
    assert sizes[0] <= estimates[0] < 1.2 * sizes[0]


def test_slurm_limits_the_memory(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "10")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert scan_memory.available_memory() == 40 << 20


def test_a_dry_run_estimates_and_writes_nothing(genome, tmp_path, capsys):
    main(genome.command(tmp_path / "out", "--dry-run"))
    assert "8 to do, of 8" in capsys.readouterr().out and not list(tmp_path.iterdir())
    plan, started = genome.scan(dry_run=True), time.process_time()
    folder = genome.scan(out=tmp_path, shard="1/1").folder
    assert 1 / 4 < plan.cpu_seconds / (time.process_time() - started) < 4
    written = sum(path.stat().st_size for path in (genome.folder / "expected").iterdir())
    assert 1 / 2 < plan.result_bytes / written < 2
    shutil.rmtree(folder / "window-2")
    assert (plan.to_do, genome.scan(dry_run=True, out=tmp_path).to_do) == (WINDOWS, 1)
    assert "only 0.0 MB are free" in replace(plan, free_bytes=10).summary()


def test_a_dry_run_checks_the_inputs(genome):
    with pytest.raises(InputError, match="no chromosome 9"):
        genome.scan(dry_run=True, region="9")
    with pytest.raises(InputError, match="not a writable folder"):
        genome.scan(dry_run=True, out=genome.folder / "study.bed" / "out")
