"""Labels joined with where their segments lie."""

from dataclasses import replace

from spkclust.audio.decoding import read_audio
from spkclust.cli._command import some
from spkclust.cli._inputs import numbers_for, read_numbers
from spkclust.errors import InputError, located
from spkclust.kaldi.data import DataFolder
from spkclust.kaldi.tables import read_labels
from spkclust.report.page import Clip


def read_clips(data_dir: str, labels_source: str, confidence_file: str | None, utt2dur: str | None) -> list[Clip]:
    """The labelled segments, by recording and then by time."""
    data, labels = DataFolder.read(data_dir), read_labels(labels_source)
    segments = sorted((x for x in data.segments if x.key in labels), key=lambda x: (x.recording, x.start, x.key))
    if unknown := labels.keys() - {segment.key for segment in segments}:
        raise InputError(f"{labels_source}: {len(unknown)} keys are not in {data_dir}: {some(unknown)}")
    confidences = numbers_for([segment.key for segment in segments], confidence_file)
    durations = read_numbers(utt2dur) if utt2dur else {}
    clips = []
    for place, segment in enumerate(segments):
        location = data.recordings[segment.recording]
        if segment.key in durations and not 0 <= segment.end < segment.start + durations[segment.key] + 0.001:
            segment = replace(segment, end=round(segment.start + durations[segment.key], 4))
        elif segment.end < 0:
            with located(location):
                segment = replace(segment, end=round(read_audio(location).duration, 4))
        confidence = None if confidences is None else float(confidences[place])
        clips.append(Clip(segment, location, labels[segment.key], confidence, data.speakers.get(segment.key)))
    return clips
