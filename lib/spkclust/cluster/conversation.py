"""How a recording's subsegments lie in time, as evidence of who speaks."""

from dataclasses import dataclass

from spkclust.arrays import Labels, Vector
from spkclust.cluster.evidence import Evidence
from spkclust.cluster.repeats import SegmentTimes
from spkclust.scoring.classifier import Inputs
from spkclust.scoring.conversation import TimeGraphs
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.statistics import WeightedEmbeddings


def graphs_of(embeddings: WeightedEmbeddings, times: SegmentTimes) -> TimeGraphs:
    return TimeGraphs(embeddings, times.recordings, times.starts, times.ends, times.local_speakers)


def allowance_share(times: SegmentTimes | None) -> float | None:
    """For `Ahc.run`. Overlaps make small clusters look tight, and those of sliding windows most."""
    if not times or not times.are_subsegments:
        return None
    return 0.5 if times.local_speakers is not None and times.local_speakers.max() >= 0 else 1.0


@dataclass(frozen=True)
class Conversation(Evidence):
    graphs: TimeGraphs
    scorer: Scorer

    def partners(self, labels: Labels) -> Labels:
        return self.graphs.best_partners(labels)

    def weigh(self, labels: Labels, pairs: Labels, inputs: Inputs, margins: Vector) -> Vector:
        # The profile's corrections are of speakers in several sessions, and do not hold within one.
        by_sound = self.scorer.model.classifier.log_odds(inputs)
        inputs = {**inputs, **self.graphs.inputs(labels, pairs), "by_sound": by_sound}
        return self.scorer.model.conversation.log_odds(inputs) - self.scorer.strictness
