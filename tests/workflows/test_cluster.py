"""Scans on a real Dask scheduler with two worker processes, all on loopback and under TLS."""

import os
import pickle
import signal
import socket
import subprocess
import sys

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster, Security
from distributed.diagnostics.plugin import SchedulerPlugin

import cladescan
from cladescan.cli import main
from cladescan.core.errors import InputError
from cladescan.workflows import scan_cluster, scan_parts, scan_tasks
from tests.small_genome import QUICK, WINDOWS, assert_close


@pytest.fixture(scope="module")
def certificate(tmp_path_factory, program):
    path = tmp_path_factory.mktemp("tls") / "dask.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30", "-subj", "/CN=dask"]
    subprocess.run([program("openssl"), *request, "-keyout", path, "-out", path], check=True)
    return str(path)


@pytest.fixture(scope="module")
def client(certificate, tmp_path_factory):
    roles = {f"tls_{role}_cert": certificate for role in ("scheduler", "worker", "client")}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            security=Security(require_encryption=True, tls_ca_file=certificate, **roles),
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def nothing_is_computed_here(genome, monkeypatch):
    monkeypatch.delattr(scan_tasks, "window_tables")


class Killer(SchedulerPlugin):
    """Once two windows are done, kills a worker that has another in hand."""

    def __init__(self, scheduler, pids):
        self.scheduler, self.pids, self.finished, self.killed = scheduler, pids, 0, None

    def transition(self, key, start, finish, *_, **__):
        self.finished += "window" in key and finish == "memory"
        busy = [address for address, worker in self.scheduler.workers.items() if worker.processing]
        if self.finished >= 2 and busy and not self.killed:
            self.killed = busy[0]
            os.kill(self.pids[self.killed], signal.SIGKILL)


def test_a_killed_worker_changes_nothing(genome, client, tmp_path):
    scheduler = client.cluster.scheduler
    killer = Killer(scheduler, client.run(os.getpid))
    scheduler.add_plugin(killer, name="killer")
    genome.scan(out=tmp_path, client=client)
    scheduler.remove_plugin("killer")
    client.wait_for_workers(2)
    assert killer.killed and killer.killed not in client.nthreads()
    genome.assert_same(tmp_path)


def test_the_command_connects_with_its_certificate(genome, client, certificate, tmp_path):
    command = genome.command(tmp_path, "--scheduler", client.scheduler.address)
    with pytest.raises(SystemExit, match="Could not connect.*certificates"):
        main(command)
    tls = {"ca-file": certificate, "client.cert": certificate}
    with dask.config.set({f"distributed.comm.tls.{key}": path for key, path in tls.items()}):
        main(command)
    genome.assert_same(tmp_path)


def test_workers_get_paths_and_one_thread_each(genome, client, monkeypatch):
    orders, make = [], scan_cluster._order
    monkeypatch.setattr(scan_cluster, "_order", lambda *a: orders.append(make(*a)) or orders[0])
    monkeypatch.chdir(genome.folder)  # The workers are elsewhere.
    options = QUICK | {"threads": 8, "keep": "study.fam"}
    result = cladescan.scan("study.bed", panel="panel.vcf.gz", client=client, **options)
    monkeypatch.undo()
    assert_close(result.snps, genome.scan().snps)
    sent = pickle.dumps(orders[0])
    assert len(sent) < 10_000 and b"person" not in sent

    def pools():
        import polars
        import threadpoolctl

        blas = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        return polars.thread_pool_size(), blas

    assert orders[0].options.num_threads == 1
    assert (1, {1}) in client.run(pools).values()


def test_a_cluster_goes_on_from_saved_windows(genome, client, tmp_path, monkeypatch):
    traits = [cladescan.Trait("y", np.random.default_rng(1).normal(size=600), False)]
    monkeypatch.undo()
    genome.scan(out=tmp_path, shard="1/2", traits=traits)
    result = genome.scan(out=tmp_path, client=client, traits=traits)
    assert result.run["windows"]["from_earlier_runs"] == WINDOWS // 2
    assert_close(result.scan, genome.scan(traits=traits).scan)


def test_a_worker_of_another_version_is_refused(genome, client, monkeypatch, tmp_path):
    monkeypatch.setattr(cladescan, "__version__", "0.0.1")
    with pytest.raises(InputError, match="differs from this machine in the version"):
        genome.scan(client=client, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_what_a_cluster_cannot_do_is_refused(genome, client, tmp_path):
    with pytest.raises(InputError, match="Use one of them"):
        genome.scan(client=client, shard="1/2", out=tmp_path)
    with pytest.raises(InputError, match="not both"):
        genome.scan(client=client, scheduler=client.scheduler.address)
    with pytest.raises(InputError, match="as paths"):
        cladescan.scan(cladescan.Study(None, None, None), client=client)
    for address in ("", "local", "tls://"):
        with pytest.raises(InputError, match="expected an address"):
            genome.scan(scheduler=address)


def test_an_absent_scheduler_is_one_message(genome, tmp_path):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))  # Ours, and not listening.
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SystemExit, match="Could not connect to the Dask scheduler"):
            main(genome.command(tmp_path, "--scheduler", address))


def test_a_lost_scheduler_is_one_message_and_keeps_the_windows(genome, tmp_path, monkeypatch):
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **place) as cluster:
        save = scan_parts.SavedParts.save

        def save_and_stop(*arguments):
            save(*arguments)
            cluster.close()

        monkeypatch.setattr(scan_parts.SavedParts, "save", save_and_stop)
        with pytest.raises(SystemExit, match="scheduler was lost.*same command goes on"):
            main(genome.command(tmp_path, "--scheduler", cluster.scheduler_address))
    monkeypatch.undo()
    assert genome.scan(out=tmp_path).run["windows"]["from_earlier_runs"] >= 1
    genome.assert_same(tmp_path)


def test_a_plain_scan_opens_no_socket_and_needs_no_dask(genome, tmp_path):
    program = """
import sys
events, watched = [], ("socket.bind", "socket.connect")
sys.addaudithook(lambda event, _: event in watched and events.append(event))
from cladescan.cli import main
main(sys.argv[1:])
assert not events and "distributed" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, *genome.command(tmp_path)], check=True)
    genome.assert_same(tmp_path)
