"""The tuned values of diarization.

Unless its line says otherwise, a value gave the least DER with CAM++ on the meetings and on two draws of the
conversations of docs/results.md.
"""

STEP_FRAMES = 296  # half of the segmentation network's 589: the least work at which every moment is seen twice
PAUSE_SECONDS = 0.15  # a shorter pause does not end a run
MOST_SUBSEGMENT_SECONDS, CUT_MARGIN_SECONDS = 2.5, 0.7  # a longer run is cut, at least this far from its ends
OWN_SUBSEGMENT_SECONDS = 0.8  # a run with this much speech alone is embedded by itself
LEAST_ALONE_SECONDS = 0.3  # assumed; with less, a subsegment is embedded with its overlapped frames
JUDGED_SECONDS = 1.5  # assumed; a longer subsegment that gave no embedding was found to be no speech
WINDOW_SECONDS, WINDOW_STEP_SECONDS = 1.5, 0.75  # without the network; those of Kaldi's diarization recipes
SPEECH_MARGIN_SECONDS = 0.2  # assumed; around voiced frames, without the network
LEAST_SPEAKER_SECONDS = 0.3  # a cluster with less speech joins its nearest
BRIDGED_SECONDS = 1.3  # a speaker's pause that stays inside a turn
PADDING_SECONDS = 0.13  # at each end of a turn, where the network drops weak sounds
ONSET = 0.35  # the expected number of speakers at which a frame is speech
OVERLAP_ONSET = 1.5  # and at which it has two
