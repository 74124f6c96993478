"""The Potts sampler's moves that keep the labels: levels, slopes, hyperparameters and phase."""

from math import lgamma

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.potts.constant import pick
from cladescan.potts.diplotypes import COVARIATE_PRECISION, Groups, multiply, saturated
from cladescan.potts.prior import PottsPrior, log_level_prior
from cladescan.potts.state import PSI, SCALE, K, Layout, State, level_odds, softplus_sum


@kernel
def update_levels(
    groups: Groups,
    layout: Layout,
    prior: PottsPrior,
    state: State,
    power: float,
    rng: np.random.Generator,
) -> None:
    """Slice-sample each level in turn. Without covariates, rows collapse to pairs of clusters."""
    level, k, slots = state.level, state.discrete[K], len(state.level)
    scale = prior.scales[state.discrete[SCALE]]
    first, second, base = groups.first, groups.second, state.odds
    cases, people, label_of = state.cases, state.people, state.label
    if not layout.adjusted:
        first, second = np.empty(slots**2, np.uint32), np.empty(slots**2, np.uint32)
        cases, people, base = np.zeros(slots**2), np.zeros(slots**2), np.empty(slots**2)
        label_of = np.empty(slots, np.int64)
        for cell in range(slots**2):
            first[cell], second[cell], base[cell] = cell // slots, cell % slots, 1
            label_of[cell % slots] = cell % slots
        for row in range(len(state.odds)):
            one, other = state.label[groups.first[row]], state.label[groups.second[row]]
            cases[np.uint64(one * slots + other)] += state.cases[row]
            people[np.uint64(one * slots + other)] += state.people[row]

    rest, times = np.empty(len(base) + 1), np.empty(len(base) + 1)
    rest_twice, times_twice = np.empty(len(base) + 1), np.empty(len(base) + 1)
    for label in range(k):
        odds, held, held_twice, case_copies, copies = level_odds(level), 0, 0, 0.0, 0.0
        odds[label] = 1
        for row in range(len(base)):
            one, other = label_of[first[row]], label_of[second[row]]
            carried = (one == label) + (other == label)
            rest[held] = base[row] * odds[np.uint64(one)] * odds[np.uint64(other)]
            rest_twice[held_twice] = base[row]
            times[held] = times_twice[held_twice] = people[row]
            held += (carried == 1) & (people[row] > 0)
            held_twice += (carried == 2) & (people[row] > 0)
            case_copies += carried * cases[row]
            copies += carried * people[row]
        # The width must not depend on the level itself.
        information = power * case_copies * (copies - case_copies) / max(copies, 1.0)
        width = 6 / np.sqrt(information + 0.5 / scale**2)
        origin, floor = level[label], np.nan
        low = origin - width * rng.random()
        high = low + width
        for attempt in range(200):
            effect = saturated(level[label])
            own = np.exp(effect)
            cost = softplus_sum(rest, times, held, own)
            cost += softplus_sum(rest_twice, times_twice, held_twice, own**2)
            height = power * (case_copies * effect - cost)
            height += log_level_prior(level, k, scale, prior.intercept)
            if attempt == 0:
                floor = height + np.log(rng.random())
            elif height >= floor:
                break
            elif level[label] < origin:
                low = level[label]
            else:
                high = level[label]
            level[label] = low + (high - low) * rng.random()


@kernel(reorder=True)
def log_likelihood(groups: Groups, state: State, odds: np.ndarray, score: np.ndarray) -> float:
    """Given the present phase and each row's covariate `odds`. Fills in the slopes' score."""
    own = level_odds(state.level)
    log_part, product = 0.0, 1.0
    score[:] = 0
    for group in range(len(groups.cases)):
        residual = 0.0
        for row in range(groups.start[group], groups.start[group + 1]):
            cases, people = state.cases[row], state.people[row]
            if people > 0:
                both = own[state.label[groups.first[row]]] * own[state.label[groups.second[row]]]
                safe = 1 / (1 + both * odds[row])
                risk = both * odds[row] * safe
                log_part, product = multiply(log_part, product, risk, cases)
                log_part, product = multiply(log_part, product, safe, people - cases)
                residual += cases - people * risk
        for column in range(len(score)):
            score[column] += residual * groups.covariates[group, column]
    return log_part + np.log(product)


@kernel(reorder=True)
def update_slopes(
    groups: Groups, layout: Layout, state: State, power: float, rng: np.random.Generator
) -> None:
    """Metropolis-Hastings from a partial Newton step that uses the null model's information."""
    slopes, size = state.slopes, len(state.slopes)
    score, proposed, odds = np.empty(size), np.empty(size), np.empty(len(state.odds))
    reach = min(1.0, 1.5 * rng.random() + 0.01)
    log_ratio = -power * log_likelihood(groups, state, state.odds, score)
    for column in range(size):
        information = power * layout.slope_information[column] + COVARIATE_PRECISION
        pull = power * score[column] - COVARIATE_PRECISION * slopes[column]
        noise = rng.standard_normal()
        step = reach * pull / information + noise * np.sqrt(reach * (2 - reach) / information)
        proposed[column] = slopes[column] + step
        log_ratio += (noise**2 + COVARIATE_PRECISION * slopes[column] ** 2) / 2
    for group in range(len(groups.cases)):
        predictor = groups.offset[group]
        for column in range(size):
            predictor += groups.covariates[group, column] * proposed[column]
        group_odds = np.exp(predictor)
        for row in range(groups.start[group], groups.start[group + 1]):
            odds[row] = group_odds
    log_ratio += power * log_likelihood(groups, state, odds, score)
    for column in range(size):
        information = power * layout.slope_information[column] + COVARIATE_PRECISION
        pull = power * score[column] - COVARIATE_PRECISION * proposed[column]
        back = slopes[column] - proposed[column] - reach * pull / information
        log_ratio -= back**2 * information / (2 * reach * (2 - reach))
        log_ratio -= COVARIATE_PRECISION * proposed[column] ** 2 / 2
    if np.log(rng.random()) < log_ratio:
        for column in range(size):
            slopes[column] = proposed[column]
        for row in range(len(odds)):
            state.odds[row] = odds[row]


@kernel
def update_hyperparameters(prior: PottsPrior, state: State, rng: np.random.Generator) -> None:
    """Gibbs steps for psi and for the scale of the effects."""
    k, like = state.discrete[K], 0.0
    for haplotype in range(len(state.label) - 1):
        for link in range(prior.start[haplotype], prior.start[haplotype + 1]):
            same = state.label[prior.neighbour[link]] == state.label[haplotype]
            like += same * prior.weight[link] / 2
    chance = np.empty(len(prior.psi))
    for index in range(len(chance)):
        chance[index] = prior.log_weight[k - 1, index] + prior.psi[index] * like
    state.discrete[PSI] = _pick_by_log(chance, rng.random())
    chance = np.empty(len(prior.scales))
    for index in range(len(chance)):
        chance[index] = log_level_prior(state.level, k, prior.scales[index], prior.intercept)
    state.discrete[SCALE] = _pick_by_log(chance, rng.random())


@kernel
def _pick_by_log(chance: np.ndarray, uniform: float) -> int:
    top, total = -np.inf, 0.0
    for value in chance:
        top = max(top, value)
    for index in range(len(chance)):
        chance[index] = np.exp(chance[index] - top)
        total += chance[index]
    return pick(chance, len(chance), total * uniform)


@kernel
def update_phase(
    groups: Groups, layout: Layout, state: State, power: float, rng: np.random.Generator
) -> None:
    """Share out each group's cases, and its controls, over the pairs that it may carry."""
    own, chance = level_odds(state.level), np.empty(len(state.odds))
    for group in layout.unsure:
        begin, end = groups.start[group], groups.start[group + 1]
        for row in range(begin, end):
            state.cases[row] = state.people[row] = 0
        for is_case in range(2):
            left = groups.cases[group] if is_case else groups.controls[group]
            if left == 0:
                continue
            total = 0.0
            for row in range(begin, end):
                both = own[state.label[groups.first[row]]] * own[state.label[groups.second[row]]]
                fit = (both * state.odds[row] if is_case else 1.0) / (1 + both * state.odds[row])
                chance[row] = groups.weight[row] * (fit if power == 1 else fit**power)
                total += chance[row]
            for row in range(begin, end):
                last = row == end - 1 or chance[row] >= total
                drawn = left if last else binomial(left, chance[row] / total, rng.random())
                state.people[row] += drawn
                state.cases[row] += drawn * is_case
                left, total = left - drawn, total - chance[row]
                if left == 0:
                    break


@kernel
def binomial(trials: int, chance: float, uniform: float) -> int:
    """A binomial draw by inversion outwards from the mode, in about sqrt(variance) steps."""
    if trials == 1 or chance <= 0:
        return int(uniform < chance)
    odds = chance / (1 - chance)
    low = high = min(int((trials + 1) * chance), trials)
    log_mass = low * np.log(chance) + (trials - low) * np.log1p(-chance)
    if 0 < low < trials:
        log_mass += lgamma(trials + 1.0) - lgamma(low + 1.0) - lgamma(trials - low + 1.0)
    below = above = np.exp(log_mass)
    drawn, uniform = low, uniform - below
    while uniform > 0:
        lower, higher = below * low / (odds * (trials - low + 1)), above * odds
        higher *= (trials - high) / (high + 1)
        if max(lower, higher) < 1e-300:
            break
        if lower > higher:
            low, below, drawn = low - 1, lower, low - 1
        else:
            high, above, drawn = high + 1, higher, high + 1
        uniform -= max(lower, higher)
    return drawn
