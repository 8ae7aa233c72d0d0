"""A few small neural networks, whose mean output is the log-odds of a yes."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import scipy

from spkclust.arrays import Array, Matrix, Vector

_NETWORKS = 2
_HIDDEN = (32, 16)
_WEIGHT_DECAY = 1.0  # strong, since a closer fit learns what only the fitting corpora have in common
_RATES_AND_EPOCHS = ((4e-3, 5), (1e-3, 2), (2e-4, 1))


@dataclass(frozen=True)
class Trials:
    """Questions whose answer is known."""

    features: Matrix
    targets: Vector
    """From 0 to 1. For two groups, the share of the pairs of their segments that are one speaker."""
    weights: Vector

    @classmethod
    def joined(cls, parts: list["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*(vars(x).values() for x in parts), strict=True)))

    def __getitem__(self, rows: Array) -> "Trials":
        return Trials(self.features[rows], self.targets[rows], self.weights[rows])


@dataclass(frozen=True)
class Classifier:
    """Each layer is (networks, inputs + 1, outputs), with the biases last."""

    bounds: Matrix
    """(2, features): the range that was met in fitting. Beyond it, a feature says no more."""
    first: Array
    second: Array
    output: Array

    def _hidden(self, features: Matrix) -> Array:
        values = np.clip(features, *self.bounds)
        for layer in (self.first, self.second):
            values = np.maximum(values @ layer[:, :-1] + layer[:, -1:], 0)
        return values

    def log_odds(self, features: Matrix) -> Vector:
        return (self._hidden(features) @ self.output[:, :-1] + self.output[:, -1:]).mean(axis=0)[:, 0]

    @classmethod
    def fit(cls, trials: Trials, *, seed: int = 0) -> "Classifier":
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        bounds = np.quantile(trials.features, [0.001, 0.999], axis=0).astype(np.float32)
        features = np.clip(trials.features, *bounds)
        mean = features.mean(axis=0, dtype=float)
        deviation = features.std(axis=0, dtype=float) + 1e-3
        features = ((features - mean) / deviation).astype(np.float32)
        rng = np.random.default_rng(seed)
        layers = []
        for _ in range(_NETWORKS):
            network = MLPClassifier(
                _HIDDEN, alpha=_WEIGHT_DECAY, batch_size=512, random_state=int(rng.integers(1 << 30))
            )
            answers = rng.random(len(features)) < trials.targets
            for rate, count in _RATES_AND_EPOCHS:
                network.set_params(learning_rate_init=rate, max_iter=count, warm_start=True)
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", ConvergenceWarning)
                    network.fit(features, answers, sample_weight=(trials.weights / trials.weights.mean()).astype("f4"))
            network.intercepts_[0] -= (mean / deviation) @ network.coefs_[0]
            network.coefs_[0] /= deviation[:, None]
            layers.append([np.vstack(x) for x in zip(network.coefs_, network.intercepts_, strict=True)])
        return cls(bounds, *(np.array(x, np.float32) for x in zip(*layers, strict=True)))

    def refitted(self, trials: Trials, prior: float) -> "Classifier":
        """With the output layer fitted again. The present one counts as `prior` against the trials' weights."""
        from scipy.optimize import minimize

        hidden = np.pad(self._hidden(trials.features), ((0, 0), (0, 0), (0, 1)), constant_values=1)
        inputs = np.hstack(list(hidden)).astype(float) / len(hidden)
        start = self.output.ravel().astype(float)

        def loss(output: Vector) -> tuple[float, Vector]:
            log_odds = inputs @ output
            change = (output - start) / len(hidden)
            entropy = trials.weights @ (np.logaddexp(0, log_odds) - trials.targets * log_odds)
            gradient = (trials.weights * (scipy.special.expit(log_odds) - trials.targets)) @ inputs
            return entropy + prior * change @ (output - start) / 2, gradient + prior * change

        output = minimize(loss, start, jac=True, method="L-BFGS-B").x
        return replace(self, output=output.reshape(self.output.shape).astype(np.float32))
