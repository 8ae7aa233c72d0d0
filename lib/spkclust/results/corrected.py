"""A result's state, which holds what people have corrected. It follows the result when the recipe runs again."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkclust.audio.folders import file_stamp
from spkclust.errors import InputError
from spkclust.export.clips import Clip
from spkclust.kaldi.data import split_side_command
from spkclust.parallel import parallel_map
from spkclust.results.folder import Result, is_result
from spkclust.state.corrections import merge_speakers
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import heard_file, turn_key
from spkclust.state.records import Arrival, Assignment, StoredSegment
from spkclust.state.settings import remember_model
from spkclust.state.store import Store
from spkclust.state.transfer import adopt_model, new_state

STATE = "state.db"


def state_keys(result: Result) -> list[str]:
    """The key in the state of each of the result's clips."""
    if not result.has_turns:
        return [clip.segment.key for clip in result.clips]
    keys = [turn_key(x.segment.recording, x.segment.start, x.segment.end) for x in result.clips]
    uses: Counter[str] = Counter()
    for row, key in enumerate(keys):
        uses[key] += 1
        keys[row] = key if uses[key] == 1 else f"{key}~{uses[key]}"
    return keys


def arrivals_of(result: Result, store: Store) -> list[Arrival]:
    """One for each clip. The store learns of their files."""
    clips = result.clips
    paths = list({clip.file for clip in clips})
    files = dict(zip(paths, parallel_map(heard_file, paths), strict=True))
    for file in filter(None, files.values()):
        store.see_file(str(file.path), file.path.name, file_stamp(file.path), file.audio)
    arrivals = []
    columns = state_keys(result), clips, result.vectors_of(clips), result.seconds_of(clips).tolist()
    for key, clip, vector, seconds in zip(*columns, strict=True):
        cut = clip.segment
        side = split_side_command(clip.location)
        arrival = Arrival(key, vector, clip.file, seconds, clip.recording, cut.start, cut.end, side=side and side[1])
        own = files[clip.file]
        arrivals.append(replace(arrival, heard=own.modified + cut.start, audio=own.audio) if own else arrival)
    return arrivals


def _predecessors(store: Store, arrivals: list[Arrival], old: list[StoredSegment]) -> list[StoredSegment | None]:
    """For each arrival, the old segment of its key or else the one that it overlaps most, if the audio is the same."""
    by_key = {segment.key: segment for segment in old}
    by_side: dict[tuple[str | None, str | None], list[StoredSegment]] = {}
    for segment in old:
        by_side.setdefault((segment.recording, segment.side), []).append(segment)

    def predecessor(arrival: Arrival) -> StoredSegment | None:
        def overlap(x: StoredSegment) -> float:
            return min(x.end or 0, arrival.end or 0) - max(x.start or 0, arrival.start or 0)

        found = by_key.get(arrival.key) or max(
            by_side.get((arrival.recording, arrival.side), []), key=overlap, default=None
        )
        if not found or (found.key != arrival.key and 2 * overlap(found) < (arrival.end or 0) - (arrival.start or 0)):
            return None
        return found if not arrival.audio or store.audio_of(found.id) in (None, arrival.audio) else None

    return list(map(predecessor, arrivals))


def _corrected_speakers(store: Store, segments: list[StoredSegment]) -> set[int]:
    judged = {segment for row in store.constraints() for segment in row[:2]}
    return {x.speaker for x in segments if x.name or x.confirmed or x.id in judged}


def _new_labels(
    store: Store, clips: list[Clip], before: list[StoredSegment | None], corrected: set[int], taken: set[int]
) -> list[tuple[int, int]]:
    """(speaker, voice) of each clip. A corrected speaker keeps its clips, and gets those that cluster with them."""
    voices = dict(store.voices_after(0))
    kept = [(x.speaker, voices[x.id]) if x and x.speaker in corrected else None for x in before]
    votes: dict[str, Counter[tuple[int, int] | None]] = {clip.label: Counter() for clip in clips}
    for clip, old, own in zip(clips, before, kept, strict=True):
        votes[clip.label][own] += bool(old)
    of_cluster = {label: counts.most_common(1)[0][0] for label, counts in votes.items()}
    # A cluster keeps the number that the recipe gave it, unless that is another speaker's.
    taken = taken | corrected | {label[1] for label in kept if label}
    for label in sorted((x for x in of_cluster if not of_cluster[x]), key=lambda x: int(x) in taken):
        number = (
            store.new_speaker()
            if int(label) in taken
            else store.find_speaker(int(label)) or store.new_speaker(int(label))
        )
        of_cluster[label] = number, number
    return [own or of_cluster[clip.label] or (0, 0) for clip, own in zip(clips, kept, strict=True)]


def _update(store: Store, result: Result, arrivals: list[Arrival], recordings: set[str]) -> None:
    """Bring a state that has segments to the result as it now is. Segments from elsewhere stay."""
    for name in store.source().get("names", []):  # those of --enrol, which are given anew
        if number := store.speaker_called(name):
            store.set_name(number, None)
    segments = store.segments()
    old = [x for x in segments if x.recording in recordings]
    others = [x for x in segments if x.recording not in recordings]
    adopt_model(store, result.model, others)
    rows = [row for row, x in enumerate(arrivals) if store.segment(x.key) or not store.is_forgotten(x.key, x.vector)]
    arrivals, clips = [arrivals[row] for row in rows], [result.clips[row] for row in rows]
    before = _predecessors(store, arrivals, old)
    labels = _new_labels(store, clips, before, _corrected_speakers(store, segments), {x.speaker for x in others})
    staying = {x.id for x, arrival in zip(before, arrivals, strict=True) if x and x.key == arrival.key}
    store.remove_segments([x.id for x in old if x.id not in staying], keep_files=True)
    moves = []
    for arrival, clip, former, (speaker, voice) in zip(arrivals, clips, before, labels, strict=True):
        confidence = 1.0 if clip.confidence is None else clip.confidence
        if former and former.key == arrival.key:
            store.replace_vector(segment := former.id, arrival.vector, arrival.seconds or 0)
            store.place_segment(segment, arrival.path or "")
            store.set_confidences(np.array([segment]), np.array([confidence]))
        else:
            segment = store.insert(arrival, speaker, voice, confidence, None)
            store.announce_label(segment, arrival, Assignment(arrival.key, speaker, confidence))
            if former and former.id not in staying:
                store.hand_over(former.id, segment)
                store.confirm_segments([segment] * former.confirmed)
            store.set_anchors([segment], bool(former and former.anchor))
        moves.append((segment, speaker, voice))
    store.relabel(moves, "recipe")
    store.drop_actions()


def _give_names(clusterer: IncrementalClusterer, result: Result) -> list[str]:
    """Those of --enrol, where a person has given none. Returns them."""
    store = clusterer.store
    members: dict[str, list[StoredSegment]] = {}
    for key, clip in zip(state_keys(result), result.clips, strict=True):
        if clip.name and (segment := store.segment(key)):
            members.setdefault(clip.label, []).append(segment)
    names = {clip.label: clip.name or "" for clip in result.clips}
    given = []
    for label, segments in members.items():
        speaker = Counter(x.speaker for x in segments).most_common(1)[0][0]
        holder = store.speaker_called(names[label])
        if speaker in store.names() or not store.find_speaker(speaker):
            continue
        if holder and names[label] in given:
            merge_speakers(clusterer, holder, speaker)
        elif not holder:
            store.set_name(speaker, names[label])
            store.set_anchors([x.id for x in segments if x.speaker == speaker])
            given.append(names[label])
    return given


def follow_result(store: Store, result: Result) -> None:
    """Make the state hold the result as it now is, with all that was corrected."""
    with store.transaction():
        source = store.source()
        if source.get("signature") == result.signature:
            return
        if not result.clips:
            raise InputError(f"{result.folder} holds no speech")
        arrivals = arrivals_of(result, store)
        recordings = {clip.recording for clip in result.clips}
        if store.is_unused():
            clusterer = IncrementalClusterer(store, model=result.model)
            clusterer.add_offline(arrivals, np.array([clip.label for clip in result.clips]))
            if result.clips[0].confidence is not None:
                ids = np.array([x.id for x in store.segments()])
                store.set_confidences(ids, np.array([x.confidence for x in result.clips]))
        else:
            _update(store, result, arrivals, recordings | set(source.get("recordings", [])))
            remember_model(store, result.model)
            clusterer = IncrementalClusterer(store)
        names = _give_names(clusterer, result)
        store.set_source({"signature": result.signature, "recordings": sorted(recordings), "names": names})


def make_state(result: Result, path: str | Path) -> int:
    """A new state with the result's segments, numbers and names. Returns the number of its segments."""
    with new_state(path) as partial, Store(partial, create=True) as store:
        follow_result(store, result)
        return store.count_segments()


def result_of(state: Path) -> Result | None:
    """The result whose own state this is, if any."""
    return Result(state.parent) if state.name == STATE and is_result(state.parent) else None


def state_of(name: str | Path, wait: float = 60.0) -> Path:
    """A state's path. For a result folder or its state, that state is first made or brought up to date."""
    path = Path(name)
    result = Result(path) if path.is_dir() else result_of(path) if path.exists() else None
    if not result:
        return path
    if not (path := result.folder / STATE).exists():
        make_state(result, path)
    with Store(path, wait=wait) as store:
        follow_result(store, result)
    return path


def corrected_clips(result: Result, store: Store) -> list[Clip]:
    """The result's clips with the state's speakers and names, less those that were forgotten."""
    stored = {segment.key: segment for segment in store.segments()}
    return [
        replace(clip, label=str(x.speaker), name=x.marked_name, confidence=1.0 if x.confirmed else clip.confidence)
        for key, clip in zip(state_keys(result), result.clips, strict=True)
        if (x := stored.get(key))
    ]


def current_clips(result: Result) -> list[Clip]:
    """The result's clips, with any corrections."""
    if not result.existing(STATE) or not result.clips:
        return result.clips
    with Store(result.folder / STATE) as store, store.transaction():
        follow_result(store, result)
        return corrected_clips(result, store)
