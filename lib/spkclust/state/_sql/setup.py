"""What a state was made with, and what re-clustering has learnt."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spkclust.arrays import Array
from spkclust.backend.files import packaged_profile
from spkclust.backend.model import Backend, Calibration
from spkclust.backend.plda import Plda
from spkclust.scoring.space import Adaptation
from spkclust.state._sql.database import Database


@dataclass(frozen=True)
class Setup:
    """A state keeps a copy of all that labelling needs, so that corrections and re-clustering need no other file."""

    rule: str
    options: dict[str, Any]
    backend: Backend | None = None
    calibration: Calibration = field(default_factory=Calibration)
    model: dict[str, Any] | None = None
    """The model's name, its fingerprint and that of its embedder. None if only vectors ever came."""


class SetupTables(Database):
    def _save_arrays(self, table: str, arrays: dict[str, Array | None]) -> None:
        rows = [(name, json.dumps(x.shape), x.astype("<f8").tobytes()) for name, x in arrays.items() if x is not None]
        self._db.execute(f"DELETE FROM {table}")
        self._db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", rows)

    def _arrays(self, table: str) -> dict[str, Array]:
        rows = self._all(f"SELECT name, shape, data FROM {table}")
        return {name: np.frombuffer(data, "<f8").reshape(json.loads(shape)) for name, shape, data in rows}

    def setup(self) -> Setup | None:
        """None for a state that nothing has used yet."""
        with self.transaction(write=False):
            if (rule := self._setting("rule")) is None:
                return None
            arrays = self._arrays("backend")
            backend = None
            if arrays:
                plda = Plda(arrays["plda_mean"], arrays["plda_transform"], arrays["plda_psi"])
                backend = Backend(plda, arrays.get("mean"), arrays.get("transform"))
            profile = packaged_profile(backend) or self._one("SELECT value FROM settings WHERE name = 'profile'")
            calibration = Calibration(profile=profile).with_scale(self._setting("scale"))
            backend = backend and replace(backend, calibration=calibration)
            return Setup(rule, self._setting("options"), backend, calibration, self._setting("model"))

    def save_setup(self, setup: Setup | None) -> None:
        arrays: dict[str, Array | None] = {}
        if backend := setup and setup.backend:
            arrays = {"mean": backend.mean, "transform": backend.transform}
            arrays.update({f"plda_{name}": array for name, array in vars(backend.plda).items()})
        self._save_arrays("backend", arrays)
        self._set("fingerprint", backend.fingerprint if backend else None)
        self._set("scale", setup and setup.calibration.scale)
        self._db.execute("DELETE FROM settings WHERE name = 'profile'")
        if setup and setup.calibration.profile:
            self._db.execute("INSERT INTO settings VALUES ('profile', ?)", [setup.calibration.profile])
        for name in ("rule", "options", "model"):
            self._set(name, getattr(setup, name, None))
        self._count("revision")

    def adaptation(self) -> Adaptation:
        """What the last clustering of everything learnt."""
        arrays = self._arrays("space")
        return Adaptation(arrays.get("origin"), arrays["wccn"].astype(np.float32) if "wccn" in arrays else None)

    def save_adaptation(self, adaptation: Adaptation | None) -> None:
        self._save_arrays("space", vars(adaptation) if adaptation else {})
        self._count("revision")

    def revision(self) -> int:
        """Rises with every change that a rule has to reload for, other than a new segment."""
        return self._setting("revision") or 0

    def note_change(self) -> None:
        self._count("revision")

    def note(self, name: str) -> Any:
        """A small value that other packages keep here."""
        return self._setting(name)

    def set_note(self, name: str, value: Any) -> None:
        self._set(name, value)

    def since_reclustering(self) -> int:
        """How many segments have come since."""
        return self._setting("since_reclustering") or 0

    def set_since_reclustering(self, count: int) -> None:
        self._set("since_reclustering", count)
