"""calibration.conf, as any release wrote it."""

from dataclasses import dataclass

from spkclust.backend.model import NEUTRAL_SCALE
from spkclust.settings import Settings, parse_settings, setting


@dataclass(frozen=True, kw_only=True)
class _CalibrationFile(Settings):
    scale: float = setting(NEUTRAL_SCALE, "See Calibration.")
    # Release 0.3 named one of its classifiers.
    same_speaker: str = setting("", "")
    # Release 0.2 had thresholds, and another meaning of the scale.
    likeness: float = setting(0.0, "")
    half_seconds: float = setting(0.0, "")
    caution: float = setting(0.0, "")
    mixture: bool = setting(True, "")


def stored_scale(options: list[tuple[str, str]]) -> float | None:
    values = parse_settings(options, _CalibrationFile)
    return None if "caution" in values else values.get("scale")
