"""Training a diagonal UBM by EM: in mini-batches on a sample, or on statistics summed over jobs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.errors import InputError
from spkclust.formats.keys import generator_for
from spkclust.ivector.ubm import DiagonalUbm
from spkclust.parallel import batched, map_blocks, parallel_map, slices

_BLOCK_SCORES = 1 << 18
_VARIANCE_FLOOR = 1e-3  # of the variance of all frames
_MIN_COUNT = 3.0
_FRAMES_PER_GAUSSIAN = 64
_WANTED_STEPS = 100


def sample_frames(features: Iterable[tuple[str, Matrix]], count: int, *, seed: int = 0) -> Matrix:
    """A uniform sample of at most `count` frames, shuffled, in memory that does not grow with the input.

    Each frame draws a priority from its segment's key and the lowest win, so neither the order
    of the segments nor their split into files changes the result.
    """
    kept = np.zeros((0, 0), np.float32)
    priorities = np.full(count + count // 2 + 1, np.inf)
    free = np.arange(len(priorities))
    cutoff = np.inf
    for key, frames in features:
        if not kept.size:
            kept = np.empty((len(priorities), frames.shape[1]), np.float32)
        draws = generator_for(key, seed).random(len(frames))
        waiting = np.flatnonzero(draws < cutoff)
        while len(waiting):
            taken, waiting = waiting[: len(free)], waiting[len(free) :]
            places, free = free[: len(taken)], free[len(taken) :]
            kept[places] = frames.take(taken, axis=0)
            priorities[places] = draws[taken]
            if not len(free):
                free = np.argpartition(priorities, count)[count:]
                cutoff = priorities[free].min()
                priorities[free] = np.inf
    order = np.argsort(priorities)[: min(count, len(priorities) - len(free))]
    sample = np.empty((len(order), kept.shape[1]), np.float32)
    map_blocks(lambda block: kept.take(order[block], 0, sample[block], "clip"), len(order), 1 << 15)
    return sample


@dataclass
class UbmStatistics:
    sums: Matrix
    """(gaussians, 1 + 2 dim) posterior-weighted sums of [1, x, x^2]."""
    log_likelihood: float

    def __add__(self, other: "UbmStatistics") -> "UbmStatistics":
        return UbmStatistics(self.sums + other.sums, self.log_likelihood + other.log_likelihood)

    @property
    def objective(self) -> float:
        """Log-likelihood per frame."""
        return float(self.log_likelihood / self.sums[:, 0].sum())


def _accumulate(ubm: DiagonalUbm, frames: Matrix) -> UbmStatistics:
    gaussians, dim = ubm.means.shape
    sums = np.zeros((gaussians, 1 + 2 * dim))
    log_likelihood = 0.0
    for block in slices(len(frames), max(512, _BLOCK_SCORES // gaussians)):
        expanded = ubm._expand(frames[block])
        scores = expanded @ ubm._coefficients
        best = scores[np.arange(len(scores)), scores.argmax(axis=1)]  # quicker than max on short rows
        scores -= best[:, None]
        np.exp(scores.clip(-40, 0, out=scores), out=scores)  # denormal numbers would slow the product
        totals = np.einsum("tg->t", scores)
        expanded *= 1 / totals[:, None]
        sums += (expanded.T @ scores).T
        log_likelihood += float((best + np.log(totals)).sum(dtype=np.float64))
    counts, first, second = np.split(sums, [1, 1 + dim], axis=1)
    centre = ubm._centre.astype(np.float64)
    second += centre * (2 * first + counts * centre)
    first += counts * centre
    return UbmStatistics(sums, log_likelihood)


def accumulate_ubm(ubm: DiagonalUbm, segments: Iterable[Matrix]) -> UbmStatistics:
    """The E step over a stream of (frames, dim) matrices."""
    total = UbmStatistics(np.zeros((len(ubm.weights), 1 + 2 * ubm.means.shape[1])), 0.0)
    batches = batched(segments, 1 << 14, len)
    return sum(parallel_map(lambda batch: _accumulate(ubm, np.concatenate(batch)), batches), total)


def _variance_floor(variances: Vector) -> Vector:
    return _VARIANCE_FLOOR * np.maximum(variances, 1e-6 * variances.mean() + 1e-10)


def update_ubm(ubm: DiagonalUbm, statistics: UbmStatistics) -> DiagonalUbm:
    """The M step. A Gaussian with almost no frames keeps its mean and variance."""
    counts, first, second = np.split(statistics.sums, [1, 1 + ubm.means.shape[1]], axis=1)
    total = counts.sum()
    floor = _variance_floor(second.sum(axis=0) / total - (first.sum(axis=0) / total) ** 2)
    seen = counts >= _MIN_COUNT
    divisor = np.maximum(counts, _MIN_COUNT)
    means = np.where(seen, first / divisor, ubm.means)
    variances = np.where(seen, np.maximum(second / divisor - means**2, floor), ubm.variances)
    weights = np.maximum(counts[:, 0] / total, 1e-10)
    return DiagonalUbm(weights / weights.sum(), means, variances)


def _replace_starved(ubm: DiagonalUbm, rng: np.random.Generator) -> DiagonalUbm:
    """Move Gaussians with almost no weight next to the heaviest ones."""
    order = np.argsort(ubm.weights)
    count = min(int((ubm.weights < 0.15 / len(order)).sum()), len(order) // 2)
    starved = order[:count]
    heavy = order[::-1][:count]
    weights = ubm.weights.copy()
    means = ubm.means.copy()
    variances = ubm.variances.copy()
    step = 0.2 * np.sqrt(variances[heavy]) * rng.standard_normal((count, means.shape[1]))
    weights[starved] = weights[heavy] = (weights[heavy] + weights[starved]) / 2
    means[starved], means[heavy], variances[starved] = means[heavy] + step, means[heavy] - step, variances[heavy]
    return DiagonalUbm(weights, means, variances)


def train_ubm(
    frames: Matrix,
    *,
    num_gauss: int = 256,
    num_iters: int | None = None,
    batch_frames: int | None = None,
    seed: int = 0,
    report: Callable[[int, float], None] = lambda iteration, objective: None,
) -> DiagonalUbm:
    """Fit a mixture to shuffled frames, updating it after every mini-batch.

    Args:
        frames: (frames, dim), in random order, as from `sample_frames`.
        num_iters: passes over the frames; by default, enough for about 100 updates.
        batch_frames: frames an update; by default 64 a Gaussian. With all the frames in one
            batch this is plain EM, whose objective never falls.
        report: called after each pass with its number and the log-likelihood per frame.
    """
    if len(frames) < num_gauss:
        raise InputError(f"{len(frames)} frames cannot train {num_gauss} Gaussians: add data or lower --num-gauss")
    rng = np.random.default_rng(seed)
    steps = max(1, len(frames) // (batch_frames or max(4096, _FRAMES_PER_GAUSSIAN * num_gauss)))
    num_iters = num_iters or int(np.clip(round(_WANTED_STEPS / steps), 3, 40))
    spread = frames[:100_000].var(axis=0, dtype=np.float64)
    means = frames[rng.choice(len(frames), num_gauss, replace=False)].astype(np.float64)
    ubm = DiagonalUbm(
        np.full(num_gauss, 1 / num_gauss), means, np.tile(spread + _variance_floor(spread), (num_gauss, 1))
    )

    def expect(batch: Matrix) -> UbmStatistics:
        parts = map_blocks(lambda block: _accumulate(ubm, batch[block]), len(batch), 4096)
        return sum(parts[1:], parts[0])

    for iteration in range(1, num_iters + 1):
        whole_pass = None
        for batch in np.array_split(frames, steps):
            statistics = expect(batch)
            whole_pass = statistics if whole_pass is None else whole_pass + statistics
            # Single batches move fast but leave noise, which the last pass averages out.
            ubm = update_ubm(ubm, whole_pass if iteration == num_iters else statistics)
            if steps > 1 and iteration < num_iters:
                ubm = _replace_starved(ubm, rng)
        assert whole_pass is not None
        report(iteration, whole_pass.objective)
    return ubm
