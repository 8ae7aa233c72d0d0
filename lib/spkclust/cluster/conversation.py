"""AHC of a recording's subsegments, in which the same-speaker model also sees how they lie in time."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.cluster.ahc import Ahc, Judge, distinct_pairs
from spkclust.cluster.repeats import SegmentTimes
from spkclust.scoring.background import Background, Groups
from spkclust.scoring.conversation import TimeGraphs
from spkclust.scoring.pair_features import pair_features
from spkclust.scoring.statistics import WeightedEmbeddings


def graphs_of(embeddings: WeightedEmbeddings, times: SegmentTimes) -> TimeGraphs:
    return TimeGraphs(embeddings, times.recordings, times.starts, times.ends, times.local_speakers)


@dataclass(frozen=True, kw_only=True)
class ConversationAhc(Ahc):
    graphs: TimeGraphs
    conversation_judge: Judge

    def candidates(self, members: Groups, labels: Labels, count: int) -> Labels:
        return distinct_pairs(np.column_stack([members.neighbours[:, :count], self.graphs.best_partners(labels)]))

    def features(self, background: Background, members: Groups, labels: Labels, pairs: Labels) -> Matrix:
        """The margin by sound alone, what that was found from, and what the times say."""
        of_sound = pair_features(background, members[pairs[:, 0]], members[pairs[:, 1]])
        return np.column_stack([self.judge(of_sound), of_sound, self.graphs.features(labels, pairs)])

    def margins(self, background: Background, members: Groups, labels: Labels, pairs: Labels) -> Vector:
        return self.conversation_judge(self.features(background, members, labels, pairs)) if len(pairs) else np.zeros(0)
