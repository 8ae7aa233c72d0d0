"""The settings of diarization: how recordings are cut into subsegments, and how turns are rebuilt from them."""

from dataclasses import dataclass

STEP_FRAMES = 296  # half of the segmentation network's 589: the least work at which every moment is seen twice
PAUSE_SECONDS = 0.15  # a shorter pause does not end a run
MOST_SUBSEGMENT_SECONDS = 2.5  # a longer run is cut
CUT_MARGIN_SECONDS = 0.7  # the least distance of that cut from the run's ends
SILENCE_DB = 28  # below the louder frames of a run
OWN_SUBSEGMENT_SECONDS = 0.3  # a run with this much speech alone is embedded by itself
LEAST_ALONE_SECONDS = 0.3  # with less, a subsegment is embedded with its overlapped frames
TWIN_SHARE = 0.6  # two windows' subsegments are one if they have this much of their frames in common
JUDGED_SECONDS = 1.5  # a longer subsegment that gave no embedding was found to be no speech
WINDOW_SECONDS = 1.5  # without the network; as in Kaldi's diarization recipes
WINDOW_STEP_SECONDS = 0.75
SPEECH_MARGIN_SECONDS = 0.2  # around voiced frames, without the network
LEAST_SPEAKER_SECONDS = 0.3  # a cluster with less speech joins its nearest


@dataclass(frozen=True)
class TurnSettings:
    """Its defaults are what tools/calibration/turns.py finds."""

    bridged_seconds: float = 1.4
    """A speaker's pause that stays inside a turn."""
    interrupted_seconds: float = 0.4
    """The same, where another talks for most of the pause."""
    padding_seconds: float = 0.15
    """At each end of a turn, where the network drops weak sounds."""
    onset: float = 0.35
    """The expected number of speakers at which a frame is speech."""
    overlap_onset: float = 1.5
    """And at which it has two."""


FITTED = TurnSettings()
