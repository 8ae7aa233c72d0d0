"""A few small neural networks, whose mean output is the log-odds of a yes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Array, Matrix, Vector

Inputs = dict[str, Vector]
"""By name, a value for each question."""
_NETWORKS = 4
_HIDDEN = (32, 16)
_WEIGHT_DECAY = 0.7  # strong, since a closer fit learns what only the fitting corpora have in common
_RATES_AND_EPOCHS = ((4e-3, 5), (1e-3, 2), (2e-4, 1))


@dataclass(frozen=True)
class Trials:
    """Questions whose answer is known."""

    inputs: Inputs
    targets: Vector
    """From 0 to 1. For two groups, the share of the pairs of their segments that are one speaker."""
    weights: Vector

    @classmethod
    def joined(cls, parts: list["Trials"]) -> "Trials":
        inputs = {name: np.concatenate([x.inputs[name] for x in parts], dtype=np.float32) for name in parts[0].inputs}
        return cls(inputs, np.concatenate([x.targets for x in parts]), np.concatenate([x.weights for x in parts]))

    def without(self, name: str) -> "Trials":
        return Trials({x: values for x, values in self.inputs.items() if x != name}, self.targets, self.weights)

    def __getitem__(self, rows: Array) -> "Trials":
        return Trials({name: x[rows] for name, x in self.inputs.items()}, self.targets[rows], self.weights[rows])


def columns_of(inputs: Inputs, names: Sequence[str] | Array) -> Matrix:
    return np.array([inputs[name] for name in names], np.float32).T


@dataclass(frozen=True)
class Classifier:
    """Each layer is (networks, inputs + 1, outputs), with the biases last."""

    names: Array
    bounds: Matrix
    """(2, inputs): the range that was met in fitting. Beyond it, an input says no more."""
    first: Array
    second: Array
    output: Array

    def log_odds(self, inputs: Inputs) -> Vector:
        values = np.clip(columns_of(inputs, self.names), *self.bounds)
        for layer in (self.first, self.second):
            values = np.maximum(values @ layer[:, :-1] + layer[:, -1:], 0)
        return (values @ self.output[:, :-1] + self.output[:, -1:]).mean(axis=0)[:, 0]

    @classmethod
    def fit(cls, trials: Trials, *, seed: int = 0, networks: int = _NETWORKS) -> "Classifier":
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        names = np.array(list(trials.inputs))
        features = columns_of(trials.inputs, names)
        bounds = np.quantile(features, [0.001, 0.999], axis=0).astype(np.float32)
        features = np.clip(features, *bounds)
        mean = features.mean(axis=0, dtype=float)
        deviation = features.std(axis=0, dtype=float) + 1e-3
        features = ((features - mean) / deviation).astype(np.float32)
        rng = np.random.default_rng(seed)
        layers = []
        for _ in range(networks):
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
        return cls(names, bounds, *(np.array(x, np.float32) for x in zip(*layers, strict=True)))
