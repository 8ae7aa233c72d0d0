from pathlib import Path

import kaldi_native_fbank
import numpy as np
import onnx
import onnxruntime
import pytest
import sherpa_onnx
from onnx import helper

from helpers import DEMO, contents, refused, sh, write_wav
from networks import miniature_campplus, save_graph, segmentation_network, speaker_network
from spkclust import cluster_files, load_model
from spkclust.arrays import unit_rows
from spkclust.embed.network import session
from spkclust.embed.network.embedder import NetworkEmbedder
from spkclust.embed.network.session import Network
from spkclust.features import compute_features
from spkclust.kaldi.tables import load_vectors, read_numbers


@pytest.mark.parametrize(
    "form, window, scale",
    [
        ({}, "povey", 1 / 32768),
        ({"names": ("feature", "embedding"), "metadata": {}}, "povey", 1 / 32768),
        ({"names": ("feats", "embs"), "metadata": {}}, "hamming", 1),
        ({"names": ("input_features", "last_hidden_state"), "metadata": {}}, "hamming", 1),
    ],
)
def test_each_family_gets_the_filter_banks_of_kaldi_native_fbank(clips, form, window, scale):
    samples = clips["so0024-000"].astype(np.float32)
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither = 0
    options.frame_opts.window_type = window
    options.mel_opts.num_bins = 80
    oracle = kaldi_native_fbank.OnlineFbank(options)
    oracle.accept_waveform(16000, (samples * scale).tolist())
    expected = [oracle.get_frame(number) for number in range(oracle.num_frames_ready)]
    assert np.allclose(NetworkEmbedder(speaker_network("x.onnx", **form)).filter_banks(samples), expected, atol=0.02)


def test_embeddings_agree_with_sherpa_onnx_at_its_options(clips):
    oracle = sherpa_onnx.SpeakerEmbeddingExtractor(
        sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(speaker_network("m/x.onnx")))
    )
    embedder = NetworkEmbedder("m/x.onnx", high_freq=-400, snip_edges=False)
    ours, theirs = [], []
    for samples in list(clips.values())[:40:8]:
        stream = oracle.create_stream()
        stream.accept_waveform(16000, samples / 32768)
        stream.input_finished()
        theirs.append(oracle.compute(stream))
        ours.append(embedder.embedding(samples, 16000).vector)
    assert np.linalg.norm(np.subtract(ours, theirs), axis=1).max() < 1e-3 * np.linalg.norm(theirs, axis=1).min()


def test_jobs_give_the_same_vectors_and_kaldi_reads_them(kaldi):
    line = f"extract-embeddings --model={speaker_network('x.onnx')} --segments=some scp:{DEMO}/wav.scp"
    sh(f"""head -n 40 {DEMO}/segments >some; {line} --num-threads=2 --write-utt2speech=utt2dur ark:all
        for job in 1 2; do {line} --part=$job/2 ark:-; done | copy-vector ark:- ark:parts""")
    keys, vectors = load_vectors("ark:all")
    parts = dict(zip(*load_vectors("ark:parts"), strict=True))
    assert len(keys) == 40
    assert np.array_equal(vectors, [parts[key] for key in keys])
    assert list(read_numbers("utt2dur")) == keys


def test_long_silence_and_any_length_leave_the_vector_usable(long_clips):
    embedder = NetworkEmbedder(speaker_network("x.onnx"))
    speech = np.concatenate(long_clips["so0024"])
    padded = embedder.embedding(np.concatenate([speech[:48000], np.zeros(160_000)]), 16000)
    assert 2.5 < padded.seconds < 3.2
    assert unit_rows(padded.vector) @ unit_rows(embedder.embedding(speech[:48000], 16000).vector) > 0.98
    assert embedder.embedding(np.tile(speech, 2), 16000).seconds > 40


@pytest.mark.parametrize(
    "name, words",
    [
        ("text.onnx", ["not a whole ONNX model"]),
        ("half.onnx", ["not a whole ONNX model"]),
        ("frames.onnx", ["not a speaker network", "not (batch, dim)"]),
        ("segmentation.onnx", ["not a speaker network"]),
        ("camplus", ["known names are campplus, starter"]),
        ("x.onnx --device=cuda", ["onnxruntime-gpu", "has: cpu"]),
    ],
)
def test_what_is_no_speaker_network_gets_one_line(name, words):
    Path("text.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    Path("half.onnx").write_bytes(speaker_network("x.onnx").read_bytes()[:9000])
    save_graph("frames.onnx", [helper.make_node("Abs", ["x"], ["y"])], {"x": ["N", "T", 80]}, {"y": ["N", "T", 80]})
    segmentation_network("segmentation.onnx")
    refused(f"extract-embeddings --model={name} scp:{DEMO}/wav.scp ark:out", *words)


def test_one_call_from_files_to_labels(long_clips):
    for number, samples in enumerate([*long_clips["so0024"][:4], *long_clips["so0981"][:3], np.zeros(9000)]):
        write_wav(f"{number}.wav", samples)
    with pytest.warns(UserWarning, match="7.wav: no speech"):
        assert cluster_files([f"{number}.wav" for number in range(8)]).tolist() == [0, 0, 0, 0, 1, 1, 1, -1]


def test_an_unknown_network_is_refused_until_its_front_end_is_given():
    for metadata in ({}, {"framework": "nemo"}):
        speaker_network("m/x.onnx", metadata=metadata)
        refused("copy-model --model=m/x.onnx copy", "fbank.conf", "--window-type", "--normalize-samples")
    Path("m/fbank.conf").write_text("--window-type=hamming\n--normalize-samples=false\n")
    sh("copy-model --model=m copy")
    assert load_model("copy").embedder.front_end.window_type == "hamming"


def test_a_folder_of_release_0_2_keeps_the_front_end_that_made_its_vectors():
    speaker_network("m/network.onnx", names=("input_features", "y"), metadata={})
    Path("m/fbank.conf").touch()
    with pytest.warns(UserWarning, match="3D-Speaker's front end"):
        assert load_model("m", with_backend=False).embedder.front_end.changed_options() == ""


@pytest.mark.parametrize("kind", ["starter", "network"])
def test_floats_up_to_one_give_the_vector_of_16_bit_samples(clips, kind):
    network = speaker_network("x.onnx", names=("feats", "embs"), metadata={})
    embedder = load_model("starter").embedder if kind == "starter" else NetworkEmbedder(network)
    samples = clips["so0024-000"]
    expected = embedder.embedding(samples, 16000).vector
    for floats in (samples / 32768, np.column_stack([samples, samples]) / 32768):
        assert np.array_equal(embedder.embedding(floats, 16000).vector, expected)
    assert np.array_equal(compute_features(samples / 32768, 16000), compute_features(samples, 16000))


def test_running_a_network_leaves_nothing_in_the_users_home_but_our_cache():
    speaker_network("m/network.onnx")
    Path("home").mkdir()
    sh("unset ORT_DISABLE_TELEMETRY XDG_CACHE_HOME CI; HOME=$PWD/home copy-model --with-backend=false --model=m copy")
    assert {x.parent for x in contents("home")} == {Path("home/.cache/spkclust")}


@pytest.mark.parametrize("shape, output", [(["N", "S"], ["N", 32]), (["N", 1, "S"], ["N", 1, 32])])
def test_a_network_that_takes_a_waveform_gets_samples_between_minus_one_and_one(clips, shape, output):
    filters = np.random.default_rng(0).normal(size=(32, 1, 400))
    nodes = [
        helper.make_node("Constant", [], ["rows"], value_ints=[1, 1, -1]),
        helper.make_node("Constant", [], ["wanted"], value_ints=[1, *output[1:]]),
        helper.make_node("Reshape", ["waveform", "rows"], ["channel"]),
        helper.make_node("Conv", ["channel", "filters"], ["filtered"], strides=[400]),
        helper.make_node("Abs", ["filtered"], ["sizes"]),
        helper.make_node("ReduceMean", ["sizes"], ["pooled"], axes=[2]),
        helper.make_node("Reshape", ["pooled", "wanted"], ["embedding"]),
    ]
    embedder = NetworkEmbedder(
        save_graph("x.onnx", nodes, {"waveform": shape}, {"embedding": output}, {"filters": filters})
    )
    samples = clips["so0024-000"][:16000]
    expected = np.abs(samples.reshape(-1, 400) / 32768 @ filters[:, 0].T).mean(axis=0)
    assert embedder.embedding(samples, 16000).vector == pytest.approx(expected, rel=1e-3)


@pytest.fixture
def campplus(monkeypatch):
    """The miniature's path. Its rewritten graph is kept in ./cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    return miniature_campplus("x.onnx")


def quickened(path):
    network = Network(path)
    network.quicken(lambda: list(np.random.default_rng(0).standard_normal((20, 1, 100, 80), np.float32)))
    return network


def exported_vector(path, batch):
    return onnxruntime.InferenceSession(path).run(None, {"x": batch})[0]


def test_a_rewritten_campplus_gives_nearly_the_same_vectors_and_is_kept(campplus):
    for frames in (20, 100, 257):
        batch = np.random.default_rng(frames).standard_normal((1, frames, 80), np.float32)
        wanted = exported_vector(campplus, batch)
        assert np.linalg.norm(quickened(campplus).run(batch)[0] - wanted) < 0.003 * np.linalg.norm(wanted)
        (kept,) = Path("cache/spkclust").iterdir()
        assert "AveragePool" not in {node.op_type for node in onnx.load(kept).graph.node}
        kept.write_bytes(kept.read_bytes()[: 100 if frames == 100 else None])
        session._shared_session.cache_clear()  # as in the next process


@pytest.mark.parametrize("spread", [0, 0.01, 30, 1000])
def test_a_rewritten_campplus_follows_clips_of_any_range(campplus, spread):
    batch = spread * np.random.default_rng(0).standard_normal((1, 150, 80), np.float32)
    wanted = exported_vector(campplus, batch)
    assert 0 < np.linalg.norm(quickened(campplus).run(batch)[0] - wanted) < 0.03 * np.linalg.norm(wanted)


def test_campplus_runs_as_its_file_is_on_cpu_float32(campplus):
    batch = np.random.default_rng(0).standard_normal((1, 150, 80), np.float32)
    wanted = exported_vector(campplus, batch)
    assert NetworkEmbedder(campplus, device="cpu-float32").network.run(batch)[0] == pytest.approx(wanted, abs=1e-5)


def test_a_network_that_rewriting_would_change_runs_as_it_is(campplus):
    model = onnx.load(campplus)
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Exp"
    onnx.save(model, campplus)
    batch = np.random.default_rng(0).standard_normal((1, 150, 80), np.float32)
    assert quickened(campplus).run(batch)[0] == pytest.approx(exported_vector(campplus, batch), abs=1e-5)
    assert not any(contents("cache").values())
