"""K of Kaldi's own pipeline in two configurations, each at the threshold that is best on the answers."""

from pathlib import Path

from benchmarks.measure import purity, run, show, start
from benchmarks.speech_sets import data_for

THRESHOLDS = (-40, -30, -20, -15, -10, -7.5, -5, -2.5, 0, 2.5, 5, 7.5, 10, 15, 20, 30, 40)


def at_its_best(work, data):
    folder = Path(work, data.name)
    results = []
    for threshold in THRESHOLDS:
        run(f"agglomerative-cluster --threshold={threshold} ark:{folder}/scores.ark ark:{folder}/reco2utt ark,t:labels")
        results.append(purity(data / "utt2spk", "labels"))
    return "{k:.3f} ({num_clusters})".format(**max(results, key=lambda figures: figures["k"]))


def main():
    speech = start(__doc__).speech
    rows = []
    sets = [data_for(speech, name) for name in ("eval", "mixed")]
    for cmvn in ("none", "segment"):
        work = Path(f"kaldi-{cmvn}").absolute()
        run(
            f"cmvn={cmvn} bash {speech}/../tools/kaldi-baseline.sh {work} {speech}/train {sets[0]} {sets[1]} >/dev/null"
        )
        rows.append((cmvn, *(at_its_best(work, data) for data in sets)))
    show("Kaldi, 256 x 100: K (clusters)", ("CMVN", "eval", "mixed devices"), rows)


if __name__ == "__main__":
    main()
