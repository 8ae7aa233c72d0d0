"""From an audio file to the segments that a state gets of it: the whole, a call's transmissions, or turns."""

import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from spkclust.audio.sides import split_sides
from spkclust.diarize.recordings import embed_spans, find_turns, load_segmentation
from spkclust.diarize.segmentation import SegmentationNetwork
from spkclust.errors import InputError
from spkclust.features.vad import NoSpeechError
from spkclust.formats.recorders import Call, call_in_name, read_sidecar, sidecar_of
from spkclust.kaldi.data import DataFolder, Segment, split_side_command
from spkclust.model.model import Model
from spkclust.state.recordings import HeardFile, turn_key
from spkclust.state.records import Arrival

Voices = list[list[Arrival]]
"""Groups of segments, each known to be one speaker."""


def call_of(audio: Path, *, quietly: bool = False) -> Call | None:
    """What its recorder says of it, if it is a radio call."""
    try:
        if sidecar_of(audio).is_file() and (call := read_sidecar(sidecar_of(audio))):
            return call
    except (InputError, OSError) as error:
        if not quietly:
            warnings.warn(f"{error}; going on without that sidecar", stacklevel=1)
    return call_in_name(audio)


def described(arrival: Arrival, call: Call | None, modified: float) -> Arrival:
    """With its time of recording and, in a call, its talkgroup and unit."""
    start = arrival.start or 0
    if not call:
        return replace(arrival, heard=modified + start)
    middle = (start + (arrival.end or start)) / 2
    unit = [key_up.unit for key_up in call.key_ups if key_up.start <= middle][-1]
    return replace(
        arrival,
        heard=(call.start_time(arrival.end or 0) or modified) + start,
        system=call.system,
        talkgroup=call.talkgroup,
        unit=unit,
    )


class Cutter:
    """Cuts files into segments, and embeds them.

    Args:
        diarize_above: seconds above which a file is searched for several speakers; 0 for never.
        segmentation: as for `load_segmentation`. That of `auto` is loaded when the first long file comes.
        channels: as for `split_sides`.
    """

    def __init__(
        self, model: Model, *, diarize_above: float = 20.0, segmentation: str = "auto", channels: str = "auto"
    ) -> None:
        self.model = model
        self._diarize_above = diarize_above
        self._channels = channels
        if segmentation != "auto":
            self._network = load_segmentation(segmentation, model)

    @cached_property
    def _network(self) -> SegmentationNetwork | None:
        return load_segmentation("auto", self.model)

    def _transmissions(self, key: str, file: HeardFile, call: Call) -> Voices:
        starts = [key_up.start for key_up in call.key_ups if key_up.start < file.length]
        cuts = [
            Segment(turn_key(key, *span), key, *span) for span in zip(starts, [*starts[1:], file.length], strict=True)
        ]
        found = embed_spans(self.model, {key: str(file.path)}, list({cut.key: cut for cut in cuts}.values()))
        if not found:
            raise NoSpeechError("no speech")
        return [
            [replace(file.arrival(key, found.pop(cut.key)), key=cut.key, start=cut.start, end=cut.end)]
            for cut in cuts
            if cut.key in found
        ]

    def _turns(self, key: str, file: HeardFile) -> Voices:
        """As the diarize recipe finds them; none for a file of one speaker."""
        if not self._diarize_above:
            return []
        data = split_sides(DataFolder({key: str(file.path)}, [], {}), self._channels)
        if file.length <= self._diarize_above and not data.sides:
            return []
        voices: dict[str, list[Arrival]] = {}
        keys = set()
        for turn, vector in find_turns(data, self.model, self._network):
            name = turn_key(turn.recording, turn.start, turn.end)
            keys.add(name := f"{name}~{turn.speaker}" if name in keys else name)
            side = split_side_command(data.recordings[turn.recording])
            place = {"recording": key, "start": turn.start, "end": turn.end, "side": side and side[1]}
            arrival = Arrival(name, vector, str(file.path), turn.end - turn.start, audio=file.audio, **place)  # type: ignore[arg-type]
            voices.setdefault(turn.speaker, []).append(arrival)
        return list(voices.values()) if len(voices) > 1 or data.sides else []

    def voices(self, key: str, file: HeardFile, call: Call | None) -> Voices:
        """Raises InputError if there are none."""
        if call and call.is_encrypted:
            raise NoSpeechError("the call is encrypted")
        if call and len(call.key_ups) > 1 and call.key_ups[1].start < file.length:
            voices = self._transmissions(key, file, call)
        else:
            voices = self._turns(key, file) or [[file.arrival(key, self.model.embed_file(file.path))]]
        return [[described(arrival, call, file.modified) for arrival in voice] for voice in voices]
