from spkclust.cli._command import POSITIVE, arguments, command, log, option
from spkclust.errors import InputError


@command("simulate-sre08", "simulate-sre08 demo demo mini")
@option("--num-folders", 2, "Training data folders to share the training speakers among.", POSITIVE)
@arguments("training-data-dir", "evaluation-data-dir", "dir-out")
def main(num_folders: int, training_data_dir: str, evaluation_data_dir: str, dir_out: str) -> None:
    """Lay labelled speech out as a miniature SRE 2008: 8 kHz mu-law SPHERE with two channels, and keys.

    Writes the trees LDC2011S05 and LDC2011S08, and the data folders train1, train2 and so on.
    """
    from pathlib import Path

    import numpy as np

    from spkclust.arrays import Vector
    from spkclust.audio.samples import resample
    from spkclust.audio.sources import map_folder
    from spkclust.corpora.miniature import RATE, write_evaluation_trees, write_training_folder
    from spkclust.corpora.simulation import check_free_for_simulation
    from spkclust.kaldi.data import DataFolder

    def voices(folder: str) -> dict[str, Vector]:
        speakers = DataFolder.read(folder).speakers
        pieces = dict[str, list[Vector]]()
        for segment, samples in map_folder(lambda _, samples, rate: resample(samples, rate, RATE), folder):
            if segment.key not in speakers:
                raise InputError(f"{folder}/utt2spk has no speaker for {segment.key}")
            pieces.setdefault(speakers[segment.key], []).append(samples)
        return {speaker: np.concatenate(pieces[speaker]) for speaker in sorted(pieces)}

    check_free_for_simulation(dir_out)
    training = voices(training_data_dir)
    for number in range(min(num_folders, len(training))):
        write_training_folder(Path(dir_out, f"train{number + 1}"), dict(list(training.items())[number::num_folders]))
    write_evaluation_trees(Path(dir_out), voices(evaluation_data_dir))
    log(f"wrote a miniature corpus to {dir_out}")
