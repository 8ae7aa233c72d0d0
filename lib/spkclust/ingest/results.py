"""Taking a recipe's result into the state of its folder."""

import shlex
import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from spkclust.arrays import compact_labels
from spkclust.cluster.given import meet_count
from spkclust.cluster.options import CountOptions
from spkclust.cluster.rules import Context
from spkclust.errors import InputError, some
from spkclust.formats.keys import unescape_cell
from spkclust.formats.streams import is_plain_file
from spkclust.formats.transcripts.files import TranscriptFinder
from spkclust.ingest.proposal import Proposal, read_proposal
from spkclust.ingest.reconciling import Member, speakers_of
from spkclust.ingest.rerun import Rerun
from spkclust.ingest.sources import Sources
from spkclust.ingest.stage_files import read_list
from spkclust.ingest.transfer import adopt_model, embed_for, store_embeddings
from spkclust.model.folders import load_model, starter_in
from spkclust.model.model import Model
from spkclust.state.constraints import constraints_of
from spkclust.state.reclustering import recluster, rescore
from spkclust.state.records import MATCHED, NAMED, StoredSegment, is_name
from spkclust.state.result import Result
from spkclust.state.settings import rule_of
from spkclust.state.store import Store
from spkclust.state.words import attach_transcripts, rehome_words

_ADAPTATION_SAMPLE = 3000  # segments; what more would add is not worth a large run's time


@dataclass(frozen=True)
class RunOptions:
    """What the recipe was told."""

    count: CountOptions = field(default_factory=CountOptions)
    scale: float | None = None
    link: bool = True
    is_model_chosen: bool = False


def _model_of(result: Result, options: RunOptions) -> Model:
    model = load_model(starter_in(result.folder / "model") or result.folder / "model")
    model = model.calibrated(model.calibration.with_scale(options.scale))
    return replace(model, is_stand_in=not options.is_model_chosen)


def _fill(store: Store, proposal: Proposal) -> None:
    speakers = proposal.clusters.tolist()
    for number in sorted(set(speakers)):
        store.new_speaker(number)
    confidences = proposal.confidences or [1.0] * len(speakers)
    store.announce_labels(store.insert(proposal.arrivals, speakers, speakers, confidences, in_result=True))


def _clear_matched_names(store: Store) -> None:
    segments = store.segments()
    matched = [x for x in segments if x.anchor == MATCHED]
    for speaker in {x.speaker for x in matched} - {x.speaker for x in segments if x.anchor == NAMED}:
        store.set_name(speaker, None)
    store.set_anchors([x.id for x in matched], 0)


def _members(store: Store, proposal: Proposal, cluster: int) -> list[StoredSegment]:
    """Those of the speaker who has most of the cluster."""
    found = (store.segment(proposal.arrivals[row].key) for row in np.flatnonzero(proposal.clusters == cluster))
    segments = [x for x in found if x]
    return [
        x
        for speaker, _ in Counter(x.speaker for x in segments).most_common(1)
        for x in segments
        if x.speaker == speaker
    ]


def _is_free(store: Store, members: list[StoredSegment], name: str) -> bool:
    is_taken = store.speaker_called(name) or store.forgotten().holds_name(name)
    return bool(members) and not members[0].name and not is_taken


def _suggest_names(store: Store, proposal: Proposal, path: Path) -> None:
    suggestions = {}
    for cluster, cell in read_list(path).items():
        if _is_free(store, members := _members(store, proposal, int(cluster)), name := unescape_cell(cell)):
            suggestions[number := members[0].speaker] = name
            command = shlex.join(["name-speaker", str(store.path.parent), str(number), name])
            warnings.warn(f"speaker {number} may be {name}, but not surely; to confirm it: {command}", stacklevel=1)
    store.set_note("suggestions", suggestions)


def _give_matched_names(store: Store, proposal: Proposal) -> None:
    """Those of --enrol, where a person has given none."""
    for cluster, cell in proposal.names.items():
        name = unescape_cell(cell) if is_name(unescape_cell(cell)) else cell
        if _is_free(store, members := _members(store, proposal, cluster), name):
            store.set_name(members[0].speaker, name)
            store.set_anchors([x.id for x in members], MATCHED)


def _follow_model(store: Store, model: Model, ids: list[int]) -> None:
    """Embed again the segments that the recipe has not."""
    segments = store.segments_by_id(ids) + store.shelved_segments()
    found = embed_for(store, model, segments)
    if lost := [x.key for x, result in found.items() if isinstance(result, InputError)]:
        raise InputError(f"{store.path} cannot follow to another model without the audio of {some(lost)}")
    store_embeddings(store, found)


def _meet_count(store: Store, model: Model, count: CountOptions, judged: set[int]) -> None:
    """Judgements may have joined or parted the clusters that met it."""
    outside = {x.id for x in store.segments() if not x.in_result}
    stored = store.snapshot()
    stored = stored[~np.isin(stored.ids, list(outside))]
    least, most = count.bounds(len(stored.ids), refuse=False)
    if not len(stored.ids) or least <= len(set(stored.speakers.tolist())) <= most:
        return
    is_judged = np.isin(stored.ids, list(judged))
    constraints = constraints_of(store, replace(stored, anchors=is_judged), keep_tracks=False)[0]
    labels = meet_count(
        stored.vectors, compact_labels(stored.speakers), model.scorer, count, constraints, seconds=stored.seconds
    )
    names = store.names()
    members = [
        Member(label, speaker, seconds, speaker in names and is_fixed)
        for label, speaker, seconds, is_fixed in zip(
            labels.tolist(), stored.speakers.tolist(), np.nan_to_num(stored.seconds), is_judged, strict=True
        )
    ]
    new = cache(lambda cluster: store.new_speaker())
    speakers = [speaker or new(x.cluster) for x, speaker in zip(members, speakers_of(members), strict=True)]
    rows = zip(stored.ids.tolist(), speakers, members, strict=True)
    store.relabel([(number, speaker, speaker) for number, speaker, x in rows if speaker != x.former], "recipe")


def _note_copies(store: Store, proposal: Proposal) -> None:
    stored = dict(store.copies())
    pairs = ((store.segment(key), store.segment(original)) for key, original in proposal.copies.items())
    ours = {x.id for x in store.segments_by_id(list(stored)) if x.in_result}
    store.set_copies(dict.fromkeys(ours) | {x.id: y.id for x, y in pairs if x and y})


def _note_files(store: Store, sources: Sources) -> None:
    heard = store.stored_audio()
    files = [x for x in sources.values() if x.audio in heard and x.stamp]
    store.see_files((x.path, x.recording, x.stamp or "", x.audio or b"", x.length) for x in files)


def _attach_transcripts(store: Store, sources: Sources) -> None:
    finder = TranscriptFinder()
    for recording, path in {x.recording: x.path for x in sources.values()}.items():
        if is_plain_file(path) and store.has_recording(recording):
            attach_transcripts(store, recording, Path(path), finder)


def _adapt(store: Store, proposal: Proposal) -> None:
    """Learn what re-clustering would, for the clips that arrive later."""
    if not (setup := store.setup()) or not proposal.arrivals:
        return
    if proposal.confidences is None or setup.rule == "paper":
        rescore(store, rule_of(setup))
        return
    rows = np.lexsort((proposal.clusters, proposal.clusters % 97))[:_ADAPTATION_SAMPLE]  # whole clusters of all sizes
    own = [proposal.arrivals[row] for row in rows]
    context = Context(np.array([x.seconds for x in own]))
    found = rule_of(setup).rescore(np.stack([x.vector for x in own]), proposal.clusters[rows], context)
    store.save_adaptation(found.adaptation)


def take_result(store: Store, sources: Sources, options: RunOptions, clustering: Path | None = None) -> None:
    """In one transaction.

    Args:
        clustering: the folder of that stage's lists, if it is not the usual one.
    """
    result = Result(store.path.parent)
    proposal = read_proposal(result, sources, clustering or result.clustering)
    model = _model_of(result, options)
    with store.transaction():
        is_other_embedder = adopt_model(store, model)
        if store.is_unused():
            _fill(store, proposal)
            _note_files(store, sources)
        else:
            _clear_matched_names(store)
            rerun = Rerun(store, proposal, sources)
            kept = rerun.apply()
            _note_files(store, sources)
            if is_other_embedder:
                _follow_model(store, model, kept)
            if options.link and rerun.frozen and proposal.arrivals and (setup := store.setup()):
                recluster(store, rule_of(setup))  # the stages have not seen those recordings
            if options.link and rerun.judged:
                _meet_count(store, model, options.count, rerun.judged)
            rehome_words(store)
        _give_matched_names(store, proposal)
        _suggest_names(store, proposal, (clustering or result.clustering) / "suggestions")
        _note_copies(store, proposal)
        if result.has_turns:
            _attach_transcripts(store, sources)
        _adapt(store, proposal)
        store.note_change()
