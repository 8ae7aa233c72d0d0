"""Our commands and Kaldi's, stage by stage on the same WAV files and two cores."""

from pathlib import Path

import numpy as np

from benchmarks.measure import decode_to_wav, matrix_product_rate, purity, run, show, start
from benchmarks.scale import simulate
from spkclust.ivector.files import read_ubm
from spkclust.ivector.ubm_training import accumulate_ubm
from spkclust.kaldi.tables import read_matrices

MFCC = "--dither=0 --window-type=hamming --num-ceps=20 --num-mel-bins=30 --high-freq=7600"
PIPELINE = ("MFCC and deltas", "UBM", "posteriors and TV, 5 iterations", "extraction, 256 x 100", "PLDA")
MANY = "PLDA, 100,000 simulated vectors"
LARGE = "extraction, 2048 x 400"


def twice(line):
    """Kaldi uses two cores as two jobs; J is the job's number."""
    return f"({line.replace('J', '0')}) & ({line.replace('J', '1')}); wait $!"


def kaldi_extraction(models, name, target, post=None):
    feats = f"scp:kaldi/{name}.J.scp"
    source = f"cat {post}" if post else f"gmm-global-get-post --n=20 --min-post=0.025 {models}/final.dubm {feats} ark:-"
    extract = f"ivector-extract --compute-objf-change=false {models}/final.ie {feats} ark:- ark:{target}.J"
    return twice(f"{source} | {extract}") + f"; cat {target}.[01] >{target}"


def kaldi_stages():
    def features(name):
        return twice(
            f"extract-segments scp:{name}/wav.scp {name}/segments.0J ark:- | compute-mfcc-feats {MFCC} ark:- ark:- |"
            f"add-deltas ark:- ark,scp:kaldi/{name}.J.ark,kaldi/{name}.J.scp"
        )

    def normalised(name):
        return f"ark:ivector-subtract-global-mean kaldi/mean.vec ark:kaldi/{name}.iv ark:- | ivector-normalize-length ark:- ark:- |"

    accumulate = "ivector-extractor-acc-stats --num-threads=1 --compute-auxf=false kaldi/final.ie scp:kaldi/train.J.scp ark:kaldi/post.J kaldi/acc.J"
    return [
        f"{features('train')}; {features('eval')}",
        "gmm-global-init-from-feats --num-threads=2 --num-frames=500000 --num-iters=20 --num-gauss=256"
        " --num-gauss-init=128 'scp:cat kaldi/train.?.scp |' kaldi/final.dubm",
        f"""{twice("gmm-global-get-post --n=20 --min-post=0.025 kaldi/final.dubm scp:kaldi/train.J.scp ark:kaldi/post.J")}
        ivector-extractor-init --ivector-dim=100 --use-weights=false 'gmm-global-to-fgmm kaldi/final.dubm - |' kaldi/final.ie
        for _ in 1 2 3 4 5; do
            {twice(accumulate)}
            ivector-extractor-est --num-threads=2 kaldi/final.ie 'ivector-extractor-sum-accs kaldi/acc.? - |' kaldi/next.ie
            mv kaldi/next.ie kaldi/final.ie
        done""",
        # Kaldi reuses the posteriors of the training set, which we compute again.
        f"{kaldi_extraction('kaldi', 'train', 'kaldi/train.iv', 'kaldi/post.J')}; {kaldi_extraction('kaldi', 'eval', 'kaldi/eval.iv')}",
        f"ivector-mean ark:kaldi/train.iv kaldi/mean.vec; ivector-compute-plda ark:train/spk2utt '{normalised('train')}' kaldi/plda",
        f"ivector-plda-scoring-dense --target-energy=1.0 kaldi/plda ark:reco2utt '{normalised('eval')}' ark:- |"
        "agglomerative-cluster ark:- ark:reco2utt ark,t:kaldi/labels",
        kaldi_extraction("large", "eval", "large/kaldi.iv"),
        "ivector-mean ark:many.ark many.vec; ivector-compute-plda ark:many.spk2utt"
        " 'ark:ivector-subtract-global-mean many.vec ark:many.ark ark:- | ivector-normalize-length ark:- ark:- |' many.plda",
    ]


OUR_STAGES = [
    f"compute-mfcc {MFCC} --deltas=2 --segments=both/segments scp:both/wav.scp ark,scp:ours/feats.ark,ours/feats.scp;"
    "for name in train eval; do awk 'NR == FNR { keys[$1]; next } $1 in keys' $name/segments ours/feats.scp >ours/$name.scp; done",
    "train-ubm --num-gauss=256 --num-frames=500000 scp:ours/train.scp ours/final.dubm",
    "train-tv --ivector-dim=100 --num-iters=5 ours/final.dubm scp:ours/train.scp ours/final.ie",
    "extract-ivectors ours/final.dubm ours/final.ie scp:ours/feats.scp ark,scp:ours/all.iv,ours/iv.scp;"
    "for name in train eval; do awk 'NR == FNR { keys[$1]; next } $1 in keys' $name/segments ours/iv.scp >ours/$name.iv.scp; done",
    "train-plda --calibrate=false scp:ours/train.iv.scp train/utt2spk ours",
    "cluster-speakers --backend=ours scp:ours/eval.iv.scp ours/labels",
    "extract-ivectors large/final.dubm large/final.ie scp:ours/eval.scp ark:large/ours.iv",
    "train-plda --calibrate=false ark:many.ark many.utt2spk many",
]


def prepare(speech):
    for name in ("train", "eval"):
        decode_to_wav(speech / name, name)
    simulate("many", 100_000, 3000, 100)
    run("""
        awk '{ own[$2] = own[$2] " " $1 } END { for (who in own) print who own[who] }' many.utt2spk >many.spk2utt
        mkdir -p kaldi ours large; prepare-data train eval both
        for name in train eval; do split -n l/2 -d $name/segments $name/segments.; done
        echo all $(cut -d ' ' -f 1 eval/segments) >reco2utt
    """)
    if not Path("large/final.ie").exists():
        run(f"""{OUR_STAGES[0]}
            train-ubm --num-gauss=2048 --num-iters=4 --batch-frames=40000 --num-frames=200000 scp:ours/train.scp large/final.dubm
            train-tv --ivector-dim=400 --num-iters=1 large/final.dubm 'scp:awk "NR % 10 == 0" ours/train.scp |' large/float.ie
            convert-model --to=double-extractor large/float.ie large/final.ie
        """)


def matrix_operations():
    """The multiplications and additions in each stage's large products."""
    frames = {name: [len(x) for _, x in read_matrices(f"scp:ours/{name}.scp")] for name in ("train", "eval")}

    def posteriors(name, gaussians):
        return 2 * sum(frames[name]) * 121 * gaussians

    def solve(name, gaussians, rank):
        return 2 * len(frames[name]) * gaussians * (61 * rank + rank * (rank + 1) / 2)

    return {
        "UBM": 3 * 500_000 * 4 * 121 * 256,
        PIPELINE[2]: posteriors("train", 256) + 5 * 2 * solve("train", 256, 100),
        PIPELINE[3]: sum(posteriors(name, 256) + solve(name, 256, 100) for name in frames),
        LARGE: posteriors("eval", 2048) + solve("eval", 2048, 400) + 2 * 2048 * 60 * 400**2,
    }


def main():
    arguments = start(__doc__, repeats=3)
    prepare(arguments.speech)
    names = [*PIPELINE, "clustering eval", LARGE, MANY]
    seconds, megabytes = np.zeros((2, 2, len(names), arguments.repeats))
    for repeat in range(arguments.repeats):
        for stage, (theirs, ours) in enumerate(zip(kaldi_stages(), OUR_STAGES, strict=True)):
            for side, line in enumerate(
                (f"export OPENBLAS_NUM_THREADS=1; {theirs}", f"export SPKCLUST_NUM_THREADS=2; {ours}")
            ):
                seconds[side, stage, repeat], megabytes[side, stage, repeat] = vars(run(line)).values()
    rate = matrix_product_rate()
    operations = matrix_operations()

    def row(name, times, peaks):
        kaldi, ours = np.median(times, axis=1)
        shown = (f"{np.median(x):.2f} ({x.min():.2f} to {x.max():.2f})" for x in times)
        share = f"{operations[name] / ours / rate:.0%}" if name in operations else ""
        return name, *shown, f"{kaldi / ours:.1f}x", *(f"{x.max():.0f}" for x in peaks), share

    rows = [row(name, seconds[:, stage], megabytes[:, stage]) for stage, name in enumerate(names)]
    rows.insert(5, row("**audio to i-vectors and PLDA**", seconds[:, :5].sum(axis=1), megabytes[:, :5]))
    header = (
        "work",
        "Kaldi, s",
        "spkclust, s",
        "ratio",
        "Kaldi, MB",
        "spkclust, MB",
        f"share of {rate / 1e9:.0f} GFLOP/s",
    )
    show(f"Median and range of {arguments.repeats} runs", header, rows)
    run("cluster-speakers --backend=kaldi ark:kaldi/eval.iv kaldi/our_labels")
    quality = [
        (
            side,
            f"{accumulate_ubm(read_ubm(f'{side}/final.dubm'), (x for _, x in read_matrices('scp:ours/eval.scp'))).objective:.3f}",
            f"{purity('eval/utt2spk', labels)['k']:.3f}",
        )
        for side, labels in (("kaldi", "kaldi/our_labels"), ("ours", "ours/labels"))
    ]
    show("What the models are worth", ("models", "UBM log-likelihood on eval", "K by cluster-speakers"), quality)


if __name__ == "__main__":
    main()
