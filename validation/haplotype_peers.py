"""The same haplotype models in JAGS, and haplotype frequencies from haplo.stats."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import Cost, measure
from cladescan.potts.convergence import diagnose
from validation.haplotype_studies import GridStudy

_JAGS = """
suppressMessages({library(rjags); load.module("glm")})
setwd(commandArgs(TRUE)[1]); draws <- as.integer(commandArgs(TRUE)[2])
rows <- read.csv("rows.csv")
data <- c(as.list(rows), list(B = as.matrix(read.csv("basis.csv", header = FALSE))))
seeds <- lapply(1:4, function(i) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = i))
model <- jags.model("model.bug", data, seeds, n.chains = 4, n.adapt = 200, quiet = TRUE)
update(model, 200, progress.bar = "none")
spent <- system.time(kept <- coda.samples(model, "level", draws, progress.bar = "none"))
writeBin(c(spent[[1]] + spent[[2]], unlist(kept)), "draws.bin")
"""
_MODEL = """model {
  for (i in 1:length(people)) {
    cases[i] ~ dbin(risk[i], people[i])
    logit(risk[i]) <- alpha + e[first[i]] + e[second[i]]
  }
  for (j in 1:15) { u[j] ~ dnorm(0, tau) }
  for (h in 1:16) { level[h] <- e[h] + alpha / 2 }
  alpha ~ dnorm(0, 0.01)
  %s
}"""
_CAR = "for (h in 1:16) { e[h] <- inprod(B[h, ], u) }\n"
_HALF_NORMAL = "sigma ~ dnorm(0, 1) T(0, )\n"
_PRIORS = {
    "paper": _CAR + "tau ~ dgamma(0.5, 0.0005)",
    "car": _CAR + _HALF_NORMAL + "tau <- 1 / sigma^2",
    "bym": _HALF_NORMAL
    + """for (h in 1:16) { e[h] <- inprod(B[h, ], u) + v[h]
                           v[h] ~ dnorm(0, 1 / (sigma^2 * (1 - share))) }
         tau <- 1 / (sigma^2 * share)
         sixth ~ dcat(rep(1, 6))
         share <- (sixth - 0.5) / 6""",
}
_HAPLO_EM = """
suppressMessages(library(haplo.stats)); set.seed(1)
given <- commandArgs(TRUE); markers <- given[-1]
table <- read.delim(given[1], colClasses = "character")
columns <- paste0(rep(markers, each = 2), c(".a1", ".a2"))
fit <- haplo.em(table[columns], markers, miss.val = c(0, NA))
named <- apply(fit$haplotype, 1, function(x) paste(trimws(x), collapse = "-"))
writeLines(paste(named, fit$hap.prob))
"""


@dataclass(frozen=True, eq=False)
class JagsFit:
    levels: np.ndarray  # (chains, draws, haplotypes 11, 12, ... 44): effect + alpha / 2.
    sampling_cpu: float
    whole: Cost


def jags(study: GridStudy, model: str, draws: int) -> JagsFit:
    """CAR on the 4 x 4 grid, from diplotype counts with the glm module, which is JAGS's fastest."""
    codes = np.sort(study.alleles[:, 0] * 4 + study.alleles[:, 1] + 1, axis=1)
    rows = pl.DataFrame({"first": codes[:, 0], "second": codes[:, 1], "y": study.trait.values})
    rows = rows.group_by("first", "second", maintain_order=True).agg(
        cases=pl.col("y").sum(), people=pl.len()
    )
    others = 1 - np.eye(4)
    links = np.kron(others, np.eye(4)) + np.kron(np.eye(4), others)
    sizes, directions = np.linalg.eigh(6 * np.eye(16) - links)
    basis = directions[:, 1:] / np.sqrt(sizes[1:])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows.write_csv(folder / "rows.csv")
        scale = 1 if model == "paper" else np.linalg.norm(basis[0])
        np.savetxt(folder / "basis.csv", basis / scale, delimiter=",")
        (folder / "model.bug").write_text(_MODEL % _PRIORS[model])
        (folder / "fit.R").write_text(_JAGS)
        whole = measure("Rscript", folder / "fit.R", folder, draws)
        output = np.fromfile(folder / "draws.bin")
    return JagsFit(output[1:].reshape(4, 16, draws).transpose(0, 2, 1), output[0], whole)


def largest_z(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest difference in any mean or variance, in Monte Carlo standard errors."""
    centre, estimates, variance = ours.mean(axis=(0, 1)), [], 0
    for draws in (ours, theirs):
        moments = np.concatenate([draws, (draws - centre) ** 2], axis=2)
        estimates.append(moments.mean(axis=(0, 1)))
        # Batch means: rank-based effective sizes would flatter the variances.
        batches = moments.reshape(40, -1, moments.shape[2]).mean(axis=1)
        variance += batches.var(axis=0, ddof=1) / len(batches)
    return float(np.max(np.abs(estimates[0] - estimates[1]) / np.sqrt(variance)))


def least_ess(levels: np.ndarray) -> float:
    return float(diagnose(levels)[1].min())


def haplo_em(table: Path, markers: list[str]) -> dict[str, float]:
    """Maximum-likelihood frequencies by haplotype name."""
    command = ["Rscript", "-e", _HAPLO_EM.strip().replace("\n", "; "), str(table), *markers]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}
