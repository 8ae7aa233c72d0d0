from pathlib import Path

import numpy as np
import pytest
import soundfile

from spkclust.audio.samples import resample
from spkclust.audio.sources import map_streams
from spkclust.diarize.pieces import embedder_of_pieces
from spkclust.features.pipeline import NoSpeechError


@pytest.mark.parametrize("rate", [16000, 8000])
@pytest.mark.parametrize("longest", [50, 250], ids=["one task", "shared out"])
def test_segments_embedded_together_get_what_each_gets_alone(starter, clips, rate, longest):
    speech = resample(np.concatenate(list(clips.values()), dtype=np.float32), 16000, rate)
    samples = np.resize(speech, 260 * rate).astype(np.int16)
    samples[4 * rate : 6 * rate] = 0
    soundfile.write("x.wav", samples, rate)
    spans = [*((n / 2, n / 2 + 0.75) for n in range(90)), *((n, n + longest) for n in range(3))]
    Path("wav.scp").write_text("r x.wav\n")
    Path("segments").write_text("".join(f"{n} r {start} {end}\n" for n, (start, end) in enumerate(spans)))
    results = {
        int(x.key): result for x, _, result in map_streams(embedder_of_pieces(starter, {}), "wav.scp", "segments")
    }
    assert isinstance(results[9], NoSpeechError) and not isinstance(results[90], NoSpeechError)
    for n, (start, end) in enumerate(spans):
        alone = starter.try_embedding([samples[int(start * rate) : int(end * rate)].astype(np.float32)], rate)
        if isinstance(alone, NoSpeechError):
            assert str(results[n]) == str(alone)
        else:
            assert np.array_equal(results[n].vector, alone.vector) and results[n].seconds == alone.seconds
            assert np.array_equal(results[n].contour, alone.contour)
