"""The tuned values of the default clustering, in one place.

Unless its line says otherwise, a value comes from a coordinate search for the best mean K over the sets of
docs/results.md and random subsets of them. A score is a cosine corrected for the segments' lengths, in units of what
one voice scores against itself.
"""

# Linkage. Searched with CAM++.
USUAL_SCALE = 0.45  # the default of --scale, at which the thresholds below hold as written
SCALE_SLOPE = 1.25  # log-odds of the threshold for each log step of the scale: 0.25 to 1 spans all useful counts
FIRST_THRESHOLD = 0.75  # strict, since adapting to a cluster of two people would teach that they are one
MOST_FIRST_SCALE = 0.6  # a stricter first pass would leave nothing to adapt to
CHANNEL_SCORES = (0.3, 0.45, 0.6, 0.7)  # mean scores of a set that mark a shared channel: from, fully, fully, to
CHANNEL_GAIN = 0.03  # what the first threshold then gains
THRESHOLD = 0.59  # among USUAL_CLUSTERS clusters
USUAL_CLUSTERS = 40  # only fixes the point at which THRESHOLD is stated
CROWD_SLOPE = 0.28  # log-odds for each log step of the count: the more voices, the nearer the nearest stranger
CROWD_FLOOR = 5  # added to the count, so that two speakers are not told apart by a threshold near nothing
MOST_CROWD = 700  # beyond the labelled sets; with no bound, 3,000 simulated voices fall apart
SMALL_PAIR_PENALTY = 0.06  # two clusters with little speech resemble each other by chance
MOVE_SLACK = 0.07  # how far below the threshold a short segment may still move to a cluster
COHESION_POWER = 0.17  # 0 is average linkage; 0.5 is the cosine between centres, which splits sittings
COHESION_PRIOR = 1.0  # the set's likeness counts for this many segments in a cluster's cohesion
LIKENESS_PRIOR = 20.0  # the model's likeness counts for this many segments in the set's
CENTRING = 0.4  # the share of what a set's voices have in common that is removed
VOICES_FOR_HALF_CENTRING = 4.0  # what a few clusters share may be one voice, and must stay
WHITENING = 0.3  # most weight of the set's own covariance within clusters; more only confirms the clusters
WHITENING_PRIOR = 300.0  # segments at which half of that weight is reached
SITTING_SHARE = 0.3  # assumed correlation between segments of one recording; the labelled sets cannot tune it
MOST_TO_START_AFRESH = 20_000  # segments; for speed, a larger set goes on from its first pass

# Cutting a cluster in two.
SPLIT_SEPARATION = 5.0  # deviations between its halves; one sitting of one voice stays under this
SPLIT_ABOVE_USUAL = 1.7  # and this many times the set's median, which is high where voices have many sittings
SPLIT_LEAST_CLUSTERS = 4  # assumed; fewer do not show what is usual, and two sittings look like two voices
SPLIT_LEAST_HALF = 10  # segments; in fewer, a wide separation comes by chance or from a sitting

# Vectors of unknown origin or length, and copies. Measured on the sets, not searched.
UNKNOWN_LIKENESS = 0.8  # what CAM++ gives; other vectors start no higher
USUAL_RELIABILITY = 0.87  # that of three seconds, for segments whose lengths are not given
CHANCE_DEVIATIONS = 4.5  # cosines of unrelated vectors stay within this many deviations of nought
SETTLED = 0.9  # further passes stop once one keeps this share of the clusters
COPY_COSINE = 0.99  # different clips of one sitting reach 0.95 with CAM++

# With a PLDA backend. Searched with the starter.
MIXTURE_THRESHOLDS = (0.8, 0.85)  # of the linkage passes that start it; the second is in the adapted space
UNCALIBRATED_THRESHOLDS = (0.9, 0.85)  # the same where the likeness is guessed; chosen with a model of Kaldi's
ONE_VOICE_THRESHOLD, ONE_VOICE_SHARE = 0.36, 0.9  # a set may be one voice if that share of it is one cluster at this
ONE_VOICE_RELIABILITY = 0.74  # and its segments are more than single words, which are all that alike
MIXTURE_CENTRING = 0.55  # i-vectors hold more of the channel than a network's vectors do
PROPOSAL_THRESHOLD = 0.43  # below it, the mixture is not asked: this is what keeps strangers apart
PROPOSAL_SLACK = 0.05  # for single segments, over their reliability
ONE_VOICE_FOR_SURE = 0.95  # halves of one cloud score this, and enough segments would keep them apart for ever
STRICTNESS_POWER = 0.4  # how these thresholds follow the scale; chosen so that each step of it moves the count
FIRST_MIXTURE_TRUST = 2.1  # times the scale, in the round that PLDA is adapted to
MIXTURE_HALF_SECONDS = 6.4  # the length at which a segment has half the weight of a very long one
SHORT_STRETCH = 0.25  # power of a segment's weight by which its length is divided
MERGING_PRIOR = 0.5  # share of `VoiceModel.merging_prior` that is used
PRIOR_SEGMENTS, PRIOR_SPEAKERS = 300.0, 1000.0  # what trained PLDA counts for; with less, it confirms any clusters
VOICES_FOR_HALF_THE_MEAN = 5.0  # as VOICES_FOR_HALF_CENTRING
USUAL_CLUSTER_SIZE, SIZE_POWER = 25.0, 0.13  # the scale holds at this size, and follows others by this power
SITTINGS_THRESHOLD, SITTINGS_SLOPE = 0.15, 0.08  # of the last merging, and what each voice adds to it
MIXTURE_SPLIT_SEPARATION = 4.7  # as SPLIT_SEPARATION

# On arrival. Searched with CAM++, for the K of labels as first given.
ONLINE_MARGIN = 0.08  # a label given on arrival cannot be taken back, so joining takes this much more
TALKATIVE_BONUS = 0.05  # for each log step of a voice's speech: who has talked most is likeliest to talk again
MOST_TALKATIVE = 30  # segments, past which that stops growing; assumed
YOUNG_STATE = 100  # segments; among fewer, very short ones are all alike, so re-clustering is stricter with them
RELABELLED_WEIGHT = 0.1  # assumed; it only keeps a few first labels from outvoting a whole cluster
LEAST_RECLUSTERING_PERIOD = 10  # segments; the space is learnt by re-clustering, so a young state needs it soon
GROWTH_BETWEEN_RECLUSTERINGS = 0.1  # all the re-clusterings together then cost about eleven times the last

# Overlapping windows. Tried on windows of the meetings.
SWITCH_COST = 0.1  # of a change of speaker between neighbours
UNPROVEN_VOICE_COST = 1.0  # taken from a window's score against a cluster, over its mass

# Confidence. The weights are logistic regressions on the starter's clusters. The first set was then adjusted for the
# AUC of both models on the everyday sets, and on clusters that were merged on purpose.
CONFIDENCE_WEIGHTS = {
    "constant": -2.5,
    "fit": 5.3,
    "lead": 5.5,
    "spread": -6.0,
    "smallness": -2.1,
    "nearest": -2.4,
    "likeness": 3.6,
    "even_halves": -4.5,
    "smaller_half": -0.7,
}
ARRIVAL_WEIGHTS = {"constant": -1.35, "margin": 3.5, "lead": 4.8, "likeness": 1.8}
UNHEARD_RIVAL = 0.5  # about the score of the nearest stranger in a crowd; it stands in where few voices are known
USUAL_SPREAD = 0.12  # of scores within a cluster, assumed while it has few segments
ALONE_CONFIDENCE = 0.995  # a segment that is alone is well placed by definition
SAME_VOICE_SLOPE = 16.0  # log-odds for each unit of score above the threshold; assumed, so 0.15 above is 0.9 sure
