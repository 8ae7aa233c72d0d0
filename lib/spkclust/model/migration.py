"""Model folders as earlier releases wrote them."""

import warnings
from pathlib import Path
from typing import Any

from spkclust.embed.network.embedder import FAMILIES, NetworkEmbedder


def stored_network(path: Path, overrides: dict[str, Any], device: str) -> NetworkEmbedder:
    """Release 0.2 stored no family's options, and made the folder's vectors with 3D-Speaker's unless it knew better."""
    family = FAMILIES["3d-speaker"]
    embedder = NetworkEmbedder(path, device=device, **family | overrides)
    metadata = embedder.network.metadata
    if overrides.keys() >= family.keys():
        return embedder
    if metadata.get("framework") in FAMILIES or embedder.network.inputs[0].name in ("feats", "feature"):
        return NetworkEmbedder(path, device=device, **overrides)
    warnings.warn(f"{path} gets 3D-Speaker's front end; if that is wrong, set its own in fbank.conf", stacklevel=1)
    if metadata.get("normalize_samples") == "0":
        return NetworkEmbedder(path, device=device, **family | {"normalize_samples": False} | overrides)
    return embedder
