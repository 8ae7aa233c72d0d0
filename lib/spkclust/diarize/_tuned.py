"""The tuned values of diarization: those with the least mean DER over the sets of docs/results.md, with CAM++."""

STEP_FRAMES = 296  # of the segmentation network's 589: every moment is seen twice
OWN_PIECE_SECONDS = 1.0  # a run with this much speech alone is embedded by itself, since the network confuses speakers
PAUSE_SECONDS = 0.4  # a shorter pause does not end a run
LEAST_ALONE_SECONDS = 0.3  # with less, a piece is embedded with its overlapped frames
JUDGED_SECONDS = 1.5  # a longer piece that gave no embedding was found to be no speech
WINDOW_SECONDS, WINDOW_STEP_SECONDS = 1.5, 0.75  # without the network; those of Kaldi's diarization recipes
SPEECH_MARGIN_SECONDS = 0.2  # around voiced frames, without the network
SCALE_FACTOR = 1.0  # on the model's scale, within one recording
LINK_THRESHOLD = 0.6  # between the speakers of different recordings
LEAST_SPEAKER_SECONDS = 1.0  # a cluster with less speech joins its nearest
BRIDGED_SECONDS = 0.3  # a speaker's pause that stays inside a turn
ONSET = 0.5  # the expected number of speakers at which a frame is speech
OVERLAP_ONSET = 1.5  # and at which it has two
