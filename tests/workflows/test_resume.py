"""A scan that is killed, runs out of disk, or meets another run or other inputs."""

import errno
import fcntl
import json
import logging
import multiprocessing
import os
import resource
import shutil
import signal
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import cladescan
from cladescan.cli import main
from cladescan.core.errors import InputError
from cladescan.io import fingerprint
from cladescan.io.locks import locked
from cladescan.io.output import read_run
from cladescan.workflows import scan_tasks
from tests.small_genome import RESULT, WINDOWS, assert_close, read


@pytest.fixture
def done(monkeypatch):
    """The chromosomes of the windows that this process computes."""
    seen, compute = [], scan_tasks.window_tables

    def counting(analysis, design, window, *rest):
        seen.append(window.core.chrom)
        return compute(analysis, design, window, *rest)

    monkeypatch.setattr(scan_tasks, "window_tables", counting)
    return seen


@pytest.fixture(scope="module")
def start():
    """Start the command in a process of its own, with the imports already made."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["cladescan.cli", "cladescan.workflows.scan", "scipy.linalg"])

    def started(command):
        process = context.Process(target=main, args=(command,), daemon=True)
        process.start()
        return process

    return started


def saved(out):
    return list(out.glob("unfinished-*/window-?"))


def wait_until(condition, process):
    while process.is_alive() and not condition():
        time.sleep(0.001)


def kill(process):
    process.kill()
    process.join()
    return process.exitcode == -signal.SIGKILL


def test_killed_at_twenty_random_moments(genome, start, done, tmp_path):
    rng, left_behind = np.random.default_rng(1), []
    for attempt in range(60):
        out, progress = tmp_path / str(attempt), rng.integers(WINDOWS + 1)
        process = start(genome.command(out))
        # Moments are counted in windows, so that they spread over the run on any machine.
        wait_until(lambda o=out, n=progress: o.exists() and len(saved(o)) >= n, process)
        time.sleep(rng.uniform(0, 0.04))
        if not kill(process):
            continue
        left_behind.append(len(saved(out)))
        was_whole = (out / "run.json").exists()  # Then it was removing its windows.
        done.clear()
        main(genome.command(out))
        genome.assert_same(out)
        assert was_whole or len(done) == WINDOWS - left_behind[-1]
        if len(left_behind) == 20:
            break
    assert len(left_behind) == 20 and len(set(left_behind)) >= 5


def test_killed_at_seventy_percent_does_only_the_rest(genome, start, done, tmp_path):
    process = start(genome.command(tmp_path))
    wait_until(lambda: len(saved(tmp_path)) >= 0.7 * WINDOWS, process)
    assert kill(process)
    result = genome.scan(out=tmp_path)
    assert len(done) <= 0.3 * WINDOWS
    assert result.run["windows"] == {"in_all": WINDOWS, "from_earlier_runs": WINDOWS - len(done)}
    genome.assert_same(tmp_path)


def test_killed_at_every_step_of_publishing(genome, done, tmp_path, monkeypatch):
    """A copy of the folder before each rename or removal is what a kill there would leave."""
    out, states = tmp_path / "out", []
    genome.scan(out=out, region="2")
    earlier = read(out / "scan.tsv")
    genome.scan(out=out, shard="1/1")

    def copying_first(step):
        def stepped(*arguments, **keywords):
            if len(saved(out)) >= WINDOWS - 1:
                states.append(shutil.copytree(out, tmp_path / str(len(states))))
            return step(*arguments, **keywords)

        return stepped

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        genome.scan(out=out)
    assert any((state / ".cladescan-staging").exists() for state in states)
    assert any(not (state / "run.json").exists() for state in states)
    whole = len(read(out / "scan.tsv"))
    for state in states:
        # Whatever run.json describes is there: the earlier result, or the new one.
        assert (
            read_run(state)["positions"] == len(read(state / "scan.tsv")) in (len(earlier), whole)
        )
        done.clear()
        genome.scan(out=state)
        genome.assert_same(state)
        assert len(done) <= 2


@contextmanager
def files_limited_to(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize(("size", "kept"), [(7_000, 4), (100_000, WINDOWS)])
def test_a_failed_write_loses_nothing(genome, done, tmp_path, size, kept):
    genome.scan(out=tmp_path, region="2")
    earlier = (tmp_path / "snp_bfs.tsv").read_bytes()
    genome.scan(out=tmp_path, shard="1/2")
    with pytest.raises(InputError, match="too large.*the same command goes on"):  # noqa: SIM117
        with files_limited_to(size):
            genome.scan(out=tmp_path)
    assert (tmp_path / "snp_bfs.tsv").read_bytes() == earlier
    done.clear()
    genome.scan(out=tmp_path)
    assert len(done) == WINDOWS - kept
    genome.assert_same(tmp_path)


def test_a_damaged_window_is_done_again(genome, done, tmp_path):
    folder = genome.scan(out=tmp_path, shard="1/1").folder
    cut = folder / "window-3" / "snps.parquet"
    cut.write_bytes(cut.read_bytes()[:-100])
    (folder / "window-5" / "fit.parquet").write_bytes(b"")
    done.clear()
    genome.scan(out=tmp_path)
    assert sorted(done) == ["3", "5"]
    genome.assert_same(tmp_path)


def edit(path, change):
    """Alter a file and keep its size and time, so that only its content can tell."""
    before = path.stat()
    path.write_bytes(change(path.read_bytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_status(text):
    return text.replace(b"\t2\n", b"\t1\n", 40)


def swap_alleles(text):
    rows = [line.split(b"\t") for line in text.splitlines()]
    return b"".join(b"\t".join([*row[:4], row[5], row[4]]) + b"\n" for row in rows)


@pytest.mark.parametrize(
    ("study", "file", "change", "options", "named"),
    [
        ("study.bed", "study.fam", swap_status, {}, "study.fam"),
        ("study.bed", "study.bed", lambda bed: bed[:3] + bytes(50) + bed[53:], {}, "study.bed"),
        ("chr{chrom}.bed", "chr3.bim", swap_alleles, {}, "chr3.bim"),
        ("study.bed", "study.fam", bytes, {"ne": 2000}, "--ne"),
    ],
)
def test_changed_inputs_and_options_never_meet_old_windows(
    genome, done, tmp_path, caplog, study, file, change, options, named
):
    copy, out = genome.copy(tmp_path / "inputs"), tmp_path / "out"
    old = copy.scan(study, out=out, shard="1/2").folder
    edit(copy.folder / file, change)
    done.clear()
    with caplog.at_level(logging.INFO, "cladescan"):
        result = copy.scan(study, out=out, **options)
    assert len(done) == WINDOWS
    assert f"differs in {named}" in caplog.text
    assert len(list(old.glob("window-?"))) == WINDOWS // 2  # That scan can still be finished.
    assert not result.snps.equals(genome.scan().snps)


def test_windows_are_reused_whatever_does_not_change_them(genome, done, tmp_path):
    main(genome.command(tmp_path / "out", "--shard", "1/1"))
    done.clear()
    moved = genome.copy(tmp_path / "moved")
    (moved.folder / "study.fam").touch()
    result = moved.scan(out=tmp_path / "out", threads=2, threshold=1000, ne=11418.0, cm_per_mb=1)
    assert not done and result.regions.is_empty()


def test_traits_in_memory_are_part_of_the_fingerprint(genome, tmp_path):
    trait = cladescan.Trait("y", np.random.default_rng(1).normal(size=600), False)
    folders = [
        genome.scan(out=tmp_path, shard="1/8", traits=[replace(trait, values=values)]).folder
        for values in (trait.values, trait.values.copy(), trait.values[::-1])
    ]
    assert folders[0] == folders[1] != folders[2]


def test_a_large_file_is_known_by_its_time_and_some_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "_WHOLE_BYTES", 1 << 20)
    path = tmp_path / "large"
    path.write_bytes(bytes(8 << 20))
    digests = [fingerprint.file_digest(path), fingerprint.file_digest(path)]
    edit(path, lambda content: content[:-1] + b"x")
    digests.append(fingerprint.file_digest(path))
    os.utime(path, (1, 1))
    assert digests[0] == digests[1] != digests[2] != fingerprint.file_digest(path)


def test_an_input_that_changes_during_the_run_stops_it(genome, tmp_path, monkeypatch):
    copy, compute = genome.copy(tmp_path / "inputs"), scan_tasks.window_tables

    def meddling(analysis, design, window, *rest):
        if window.core.chrom == "4":
            os.utime(copy.folder / "study.bed", (1, 1))
        return compute(analysis, design, window, *rest)

    monkeypatch.setattr(scan_tasks, "window_tables", meddling)
    with pytest.raises(InputError, match="study.bed changed while"):
        copy.scan(out=tmp_path / "out")
    assert not list((tmp_path / "out").glob("*/window-4"))


def test_a_second_run_is_refused_until_the_first_has_died(genome, start, tmp_path):
    process = start(genome.command(tmp_path))
    wait_until(lambda: saved(tmp_path), process)
    os.kill(process.pid, signal.SIGSTOP)
    try:
        for options in ({}, {"shard": "1/2"}):
            with pytest.raises(InputError, match="Another run is"):
                genome.scan(out=tmp_path, **options)
    finally:
        kill(process)
    genome.scan(out=tmp_path)
    genome.assert_same(tmp_path)


def test_overlapping_shards_do_each_window_once(genome, done, tmp_path, caplog):
    folder = genome.scan(out=tmp_path, shard="8/8").folder
    shards = [
        threading.Thread(target=genome.scan, kwargs={"out": tmp_path, "shard": shard})
        for shard in ("1/1", "1/1", "1/2")
    ]
    with caplog.at_level(logging.INFO, "cladescan"):
        with locked(folder / "window-1.lock", pytest.fail):
            for shard in shards:
                shard.start()
            while "Another run is doing 1:" not in caplog.text and shards[0].is_alive():
                time.sleep(0.01)
            with pytest.raises(InputError, match="still working"):
                genome.scan(out=tmp_path)
        for shard in shards:
            shard.join()
    assert "Another run is doing 1:" in caplog.text
    assert sorted(done) == list("12345678")


def test_a_file_system_without_locks_is_named(genome, tmp_path, monkeypatch, caplog):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    result = genome.scan(out=tmp_path, region="2")
    assert "has no locks" in caplog.text
    assert sorted(path.name for path in tmp_path.iterdir()) == RESULT
    assert_close(result.scan, genome.scan(region="2").scan)


def test_saved_windows_carry_a_version_and_no_names(genome, tmp_path):
    folder = genome.scan(out=tmp_path, shard="1/4").folder
    assert json.loads((folder / "parts.json").read_text())["format_version"] == 1
    assert not any(b"person" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
