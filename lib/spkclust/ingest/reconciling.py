"""Fitting a new run's turns and clusters around what people have judged."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from spkclust.state.recordings import side_name, turn_key
from spkclust.state.records import Arrival, StoredSegment

_LEAST_TURN_SECONDS = 0.3  # less, beside a judged turn, is only another opinion of where that ends
Span = tuple[float, float]
Timed = Arrival | StoredSegment


@dataclass(frozen=True)
class Member:
    """A segment of a new cluster."""

    cluster: int
    former: int | None
    """The speaker that its speech had."""
    seconds: float
    is_judged: bool


def speakers_of(members: Sequence[Member]) -> list[int | None]:
    """For each, the speaker that it has now; None for a new speaker, of which each cluster has at most one.

    A judged segment keeps its speaker, and so do that speaker's others in its cluster. The rest of a cluster goes to
    such a speaker if it is mostly that one or that one is mostly in it, and else takes the number that it had most of.
    """
    shared: Counter[tuple[int, int]] = Counter()
    of_cluster: Counter[int] = Counter()
    of_speaker: Counter[int] = Counter()
    for x in members:
        if x.former:
            weight = 1 + round(100 * x.seconds)
            shared[x.cluster, x.former] += weight
            of_cluster[x.cluster] += weight
            of_speaker[x.former] += weight
    claims = {(x.cluster, x.former) for x in members if x.is_judged}
    heirs: dict[int, int] = {}
    for (cluster, speaker), weight in shared.most_common():
        if (cluster, speaker) in claims and 2 * weight > min(of_cluster[cluster], of_speaker[speaker]):
            heirs.setdefault(cluster, speaker)
    taken = {speaker for _, speaker in claims}
    for (cluster, speaker), _ in shared.most_common():
        if cluster not in heirs and speaker not in taken:
            heirs[cluster] = speaker
            taken.add(speaker)
    return [x.former if (x.cluster, x.former) in claims else heirs.get(x.cluster) for x in members]


def span_of(segment: Timed) -> Span:
    return segment.start or 0, segment.end or 0


def overlap(first: Timed, second: Timed) -> float:
    """The seconds that they share. Two sides of a file share none, but each does with the mix."""
    if first.side and second.side and first.side != second.side:
        return 0
    return max(0, min(first.end or 0, second.end or 0) - max(first.start or 0, second.start or 0))


def _without(spans: list[Span], others: Iterable[Span]) -> list[Span]:
    for first, last in others:
        parts = (part for start, end in spans for part in ((start, min(end, first)), (max(start, last), end)))
        spans = [(start, end) for start, end in parts if start < end]
    return spans


def unclaimed_parts(
    turn: Arrival, speaker: int, judged: Sequence[StoredSegment], former: Sequence[StoredSegment], taken: set[str]
) -> list[Arrival]:
    """What a new turn of this speaker has beside the judged ones. It may overlap those only where two talked before.

    Args:
        former: all the turns that its recording had.
        taken: as for `turn_key`.
    """
    spans = [span_of(turn)]
    for own in (x for x in judged if overlap(x, turn)):
        others = [] if own.speaker == speaker else [x for x in former if x.speaker != own.speaker and overlap(x, own)]
        spans = _without(spans, _without([span_of(own)], map(span_of, others)))
    if spans == [span_of(turn)]:
        return [turn]
    return [
        replace(turn, key=turn_key(side_name(turn), start, end, taken), start=start, end=end, seconds=end - start)
        for start, end in spans
        if end - start >= _LEAST_TURN_SECONDS
    ]
