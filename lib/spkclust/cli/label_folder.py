import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log, option, warn
from spkclust.errors import InputError

if TYPE_CHECKING:
    from spkclust.ivector.embedder import Embedder
    from spkclust.state.incremental import IncrementalClusterer

_UNFINISHED_WAV_PATIENCE = 15  # times --settle


class _Desk:
    """Keeps track of which files of a folder are done, and which are still being written."""

    def __init__(self, embedder: "Embedder", clusterer: "IncrementalClusterer", settle: float) -> None:
        self._embedder, self._clusterer, self._settle = embedder, clusterer, settle
        self._done = {segment.key for segment in clusterer.store.segments()}
        self._skipped = {key: stamp for key, (stamp, _) in clusterer.store.skipped().items()}
        self._seen: dict[str, tuple[str, float]] = {}
        self.labelled = 0

    def _at_rest(self, key: str, path: Path, stamp: str) -> bool:
        from spkclust.audio.folders import is_unfinished_wav

        if self._seen.get(key, ("",))[0] != stamp:
            # A copy may keep an old modification time, but not the time of its last change of any kind.
            age = max(0, time.time() - path.stat().st_ctime) if key not in self._seen else 0
            self._seen[key] = stamp, time.monotonic() - age
        patience = self._settle * (_UNFINISHED_WAV_PATIENCE if is_unfinished_wav(path) else 1)
        return time.monotonic() - self._seen[key][1] >= patience

    def _label(self, key: str, path: Path, stamp: str) -> None:
        from spkclust.audio.decoding import read_audio
        from spkclust.audio.folders import file_stamp
        from spkclust.kaldi.data import Segment
        from spkclust.state.incremental import Arrival

        store = self._clusterer.store
        try:
            audio = read_audio(path)
            vector = self._embedder.embed(audio.cut(Segment(key, key), self._embedder.front_end.channel), audio.rate)
        except InputError as reason:
            warn(f"{path}: {reason}; skipped until it changes")
            store.skip(key, stamp, str(reason))
            self._skipped[key] = stamp
            return
        if not path.exists() or file_stamp(path) != stamp:
            return
        for answer in (answer for run in self._clusterer.add([Arrival(key, vector, str(path))]) for answer in run):
            self._done.add(key)
            if answer.speaker:
                self.labelled += 1
                name = store._one("SELECT name FROM speakers WHERE id = ?", answer.speaker)
                print(path, answer.speaker, f"{answer.confidence:.3f}", *filter(None, [name]), sep="\t", flush=True)

    def process(self, files: dict[str, Path]) -> dict[str, Path]:
        """Label the new files that are at rest, oldest first. Returns those to wait for."""
        from spkclust.audio.folders import file_stamp

        ready, waiting = [], {}
        for key in files.keys() - self._done:
            path = files[key]
            try:
                if self._clusterer.store._is_forgotten(key):
                    self._done.add(key)
                elif (stamp := file_stamp(path)) != self._skipped.get(key):
                    waiting[key] = path
                    if self._at_rest(key, path, stamp):
                        ready.append((path.stat().st_mtime, key, stamp))
            except FileNotFoundError:
                waiting.pop(key, None)
        for _, key, stamp in sorted(ready):
            self._label(key, files[key], stamp)
        return {key: path for key, path in waiting.items() if key not in self._done}


@command("label-folder", "label-folder --links=by-speaker demo/audio folder.db")
@option("--model", None, "Model folder; by default the starter model.", metavar="DIR")
@option("--watch", False, "Keep looking for new files until stopped.")
@option("--poll", 0.25, "Seconds between looks at the folder.", click.FloatRange(0.01, 86400))
@option(
    "--settle",
    2.0,
    "Seconds that a file must stay unchanged to count as complete; 15 times as long for a WAV whose header "
    "does not match its size.",
    click.FloatRange(0),
)
@option("--links", None, "Keep one folder of links to the audio files for each speaker.", metavar="DIR")
@_state.recluster_every
@_state.wait
@arguments("folder", "state")
def main(
    model: str | None,
    watch: bool,
    poll: float,
    settle: float,
    links: str | None,
    recluster_every: int | None,
    wait: float,
    folder: str,
    state: str,
) -> None:
    """Label the audio files of a folder that the state has not seen yet.

    Prints path, speaker, confidence and any name, separated by tabs. A file is known by its path below
    the folder, and is one segment.
    """
    from spkclust.audio.folders import scan_folder
    from spkclust.model.folders import read_model
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.links import update_links
    from spkclust.state.store import Store

    def scan() -> dict[str, Path]:
        return scan_folder(folder, skip=Path(links) if links else None).audio

    files = scan()
    embedder, backend = read_model(model)
    with Store(state, create=True, wait=wait) as store:
        desk = _Desk(embedder, IncrementalClusterer(store, backend, recluster_every=recluster_every), settle)
        linked = None
        while True:
            waiting = desk.process(files)
            if links and linked != (progress := (desk.labelled, store._one("PRAGMA data_version"))):
                update_links(links, store.segments())
                linked = progress
            if not watch and not waiting:
                break
            time.sleep(poll)
            files = scan() if watch else waiting
        log(f"labelled {desk.labelled} new files; the state has {len(store.speakers())} speakers")
