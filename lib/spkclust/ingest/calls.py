"""From an audio file to the segments that a state gets of it: the whole, a call's transmissions, or turns."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from spkclust.arrays import Vector
from spkclust.audio.decoding import read_audio
from spkclust.audio.samples import one_channel
from spkclust.audio.sides import split_sides
from spkclust.diarize.changes import find_changes, find_key_ups
from spkclust.diarize.recordings import embed_spans, find_turns, load_segmentation
from spkclust.diarize.segmentation import SegmentationNetwork
from spkclust.features.vad import NoSpeechError
from spkclust.formats.recorders import Call, KeyUp
from spkclust.kaldi.data import DataFolder, Segment, split_side_command
from spkclust.model.model import Model
from spkclust.model.second_voice import TWO_VOICES
from spkclust.state.recordings import HeardFile, turn_key
from spkclust.state.records import Arrival

Voices = list[list[Arrival]]
"""Groups of segments, each known to be one speaker."""
_CLOCK_SECONDS = 1  # a key-up's time is a whole second
_MOST_SEARCHED_SECONDS = 600  # for its changes of voice


def described(arrival: Arrival, call: Call | None, file: HeardFile) -> Arrival:
    """With its time of recording and, in a call, its talkgroup and unit."""
    start = arrival.start or 0
    if not call:
        return replace(arrival, heard=file.modified + start)
    middle = (start + (arrival.end or start)) / 2
    key_up = [x for x in call.key_ups if x.start is not None and x.start <= middle][-1]
    heard = (call.start_time(file.length) or file.modified) + start
    if key_up.time and abs((own := key_up.time + start - (key_up.start or 0)) - heard) >= _CLOCK_SECONDS:
        heard = own
    is_placed = all(x.start is not None for x in call.key_ups)
    return replace(
        arrival, heard=heard, system=call.system, talkgroup=call.talkgroup, unit=key_up.unit if is_placed else None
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

    def _samples(self, file: HeardFile) -> tuple[Vector, int]:
        audio = read_audio(file.path)
        return one_channel(audio.samples, self.model.embedder.channel), audio.rate

    def placed(self, call: Call, file: HeardFile) -> Call:
        """Where the recorder lists the key-ups but not where they lie, they are put where the voice changes."""
        if all(x.start is not None for x in call.key_ups) or file.length > _MOST_SEARCHED_SECONDS or call.is_encrypted:
            return call
        longest = [
            y.time - x.time + _CLOCK_SECONDS if x.time and y.time else math.inf for x, y in pairwise(call.key_ups)
        ]
        starts = find_changes(self.model, *self._samples(file), [*longest, math.inf])
        key_ups = (KeyUp(start, x.unit, x.time) for start, x in zip([0, *starts], call.key_ups, strict=False))
        return replace(call, key_ups=tuple(key_ups)) if starts else call

    def _transmissions(self, key: str, file: HeardFile, starts: list[float]) -> Voices:
        cuts = [Segment(turn_key(key, *span), key, *span) for span in pairwise([*starts, file.length])]
        found = embed_spans(self.model, {key: str(file.path)}, list({cut.key: cut for cut in cuts}.values()))
        if not found:
            raise NoSpeechError("no speech")
        return [
            [replace(file.arrival(key, found.pop(cut.key)), key=cut.key, start=cut.start, end=cut.end)]
            for cut in cuts
            if cut.key in found
        ]

    def _tracks(self, key: str, file: HeardFile, data: DataFolder) -> Voices:
        """As the diarize recipe finds them."""
        tracks: dict[str, list[Arrival]] = {}
        keys: set[str] = set()
        for turn, vector in find_turns(data, self.model, self._network):
            side = split_side_command(data.recordings[turn.recording])
            arrival = replace(
                file.arrival(key),
                key=turn_key(turn.recording, turn.start, turn.end, keys),
                vector=vector,
                seconds=turn.end - turn.start,
                start=turn.start,
                end=turn.end,
                side=side[1] if side else None,
                channel=data.sides[turn.recording][1] if side else None,
                is_turn=True,
            )
            tracks.setdefault(turn.speaker, []).append(arrival)
        return list(tracks.values())

    def _conversation(self, key: str, file: HeardFile, is_call: bool) -> Voices:
        """None for a short file, or a call of one speaker."""
        if not self._diarize_above:
            return []
        data = split_sides(DataFolder({key: str(file.path)}, [], {}), self._channels)
        if file.length <= self._diarize_above and not data.sides:
            return []
        tracks = self._tracks(key, file, data)
        if not tracks and not is_call:
            raise NoSpeechError("no speech")
        return [] if is_call and len(tracks) < 2 and not data.sides else tracks

    def _clip(self, key: str, file: HeardFile, is_call: bool) -> Voices:
        """The whole file, or its turns if it holds a second voice that diarizing finds too."""
        embedding = self.model.checking_voices().embed_file(file.path)
        is_doubted = self._diarize_above and not is_call and (embedding.second_voice or 0) >= TWO_VOICES
        if is_doubted and len(tracks := self._tracks(key, file, DataFolder({key: str(file.path)}, [], {}))) > 1:
            return tracks
        return [[file.arrival(key, embedding)]]

    def voices(self, key: str, file: HeardFile, call: Call | None) -> Voices:
        """Raises InputError if there are none."""
        if call and call.is_encrypted:
            raise NoSpeechError("the call is encrypted")
        starts = [x.start for x in call.key_ups if x.start is not None and x.start < file.length] if call else []
        voices = [] if len(starts) > 1 else self._conversation(key, file, bool(call and call.talkgroup))
        if not voices and call and len(starts) < 2 and file.length <= _MOST_SEARCHED_SECONDS:
            starts = [0.0, *find_key_ups(self.model, *self._samples(file))]
            if len(starts) > 1:  # the one unit that is named opened the call
                call = replace(call, key_ups=(call.key_ups[0], *(KeyUp(x, None, None) for x in starts[1:])))
        if len(starts) > 1:
            voices = self._transmissions(key, file, starts)
        voices = voices or self._clip(key, file, bool(call))
        return [[described(arrival, call, file) for arrival in voice] for voice in voices]
