"""The settings of the front end. Free of numpy, so that `--help` stays quick."""

from dataclasses import dataclass

from spkclust.errors import InputError
from spkclust.settings import Settings, check_choice, setting

CODECS = ("ulaw", "alaw", "gsm", "amr", "codec2", "mp3", "opus")


@dataclass(frozen=True, kw_only=True)
class MfccOptions(Settings):
    """The options of Kaldi's compute-mfcc-feats, with its defaults but for `dither`."""

    sample_frequency: float = setting(16000.0, "Rate in Hz that all audio is brought to.", low=1000, high=768_000)
    allow_downsample: bool = setting(True, "Resample audio whose rate is higher.")
    allow_upsample: bool = setting(True, "Resample audio whose rate is lower.")
    frame_length: float = setting(25.0, "Frame length in milliseconds.", low=2, high=1000)
    frame_shift: float = setting(10.0, "Frame shift in milliseconds.", low=1, high=1000)
    snip_edges: bool = setting(True, "Keep only frames that fit in the segment; else mirror its ends.")
    dither: float = setting(0.0, "Standard deviation of noise added to the samples.", low=0)
    remove_dc_offset: bool = setting(True, "Subtract each frame's mean.")
    preemphasis_coefficient: float = setting(0.97, "Pre-emphasis.", low=0, high=1)
    window_type: str = setting(
        "povey", "Window.", choices=("povey", "hamming", "hanning", "rectangular", "sine", "blackman")
    )
    blackman_coeff: float = setting(0.42, "Constant of the Blackman window.")
    round_to_power_of_two: bool = setting(True, "Pad frames to a power of two for the FFT.")
    num_mel_bins: int = setting(23, "Number of mel filters.", low=3, high=1024)
    low_freq: float = setting(20.0, "Lower edge of the filters in Hz.", low=0)
    high_freq: float = setting(0.0, "Upper edge in Hz; if not positive, an offset from half the rate.")
    vtln_warp: float = setting(1.0, "Vocal tract length warp factor.", low=0.5, high=2)
    vtln_low: float = setting(100.0, "Lower knee of the warp in Hz.")
    vtln_high: float = setting(-500.0, "Upper knee of the warp; if negative, an offset from half the rate.")
    num_ceps: int = setting(13, "Number of cepstra, the first included.", low=1)
    cepstral_lifter: float = setting(22.0, "Liftering constant; 0 for none.", low=0)
    use_energy: bool = setting(True, "Put log energy in place of the first cepstrum.")
    raw_energy: bool = setting(True, "Take the energy before pre-emphasis and windowing.")
    energy_floor: float = setting(0.0, "Floor on the energy.", low=0)
    htk_compat: bool = setting(False, "Put the first coefficient last, scaled as in HTK.")
    subtract_mean: bool = setting(False, "Subtract each segment's mean from the raw cepstra.")
    channel: int = setting(-1, "Channel to use, from 0; -1 averages all.", low=-1)
    min_duration: float = setting(0.0, "Skip segments shorter than this many seconds.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_ceps > self.num_mel_bins:
            raise InputError(f"--num-ceps={self.num_ceps} is more than --num-mel-bins={self.num_mel_bins}")
        if not self.low_freq < self.upper_edge <= self.sample_frequency / 2:
            raise InputError(
                f"--low-freq={self.low_freq:g} and --high-freq={self.high_freq:g} "
                f"do not fit --sample-frequency={self.sample_frequency:g}"
            )

    @property
    def upper_edge(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq

    @property
    def window_size(self) -> int:
        return int(self.sample_frequency * 0.001 * self.frame_length)

    @property
    def window_shift(self) -> int:
        return int(self.sample_frequency * 0.001 * self.frame_shift)

    @property
    def fft_size(self) -> int:
        return 1 << (self.window_size - 1).bit_length() if self.round_to_power_of_two else self.window_size


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(MfccOptions):
    """Cepstra, and what follows them."""

    front_end: str = setting("kaldi", "Whose cepstra.", choices=("kaldi", "python_speech_features"))
    detect_speech: bool = setting(False, "Drop beeps, squelch, noise and long silences before all else.")
    normalize_level: bool = setting(False, "Scale each segment to one loudness.")
    min_frames: int = setting(1, "Skip segments left with fewer frames.", low=1)
    deltas: int = setting(0, "Orders of deltas to append.", low=0, high=8)
    delta_window: int = setting(2, "Frames on each side of a delta.", low=1, high=100)
    cmvn: str = setting("none", "What to normalise in each segment.", choices=("none", "mean", "mean-var"))
    cmvn_window: int = setting(0, "Frames in a sliding CMVN window; 0 for the whole segment.", low=0)
    cmvn_center: bool = setting(True, "Centre the sliding window; else it ends at the frame.")
    min_cmvn_window: int = setting(100, "Shortest window at the start, when not centred.", low=1)
    order: str = setting("cmvn-deltas", "Which comes first.", choices=("cmvn-deltas", "deltas-cmvn"))
    vad: bool = setting(False, "Last, keep only frames with a high raw first coefficient, as Kaldi's energy VAD does.")
    vad_energy_threshold: float = setting(5.0, "Constant part of the VAD threshold.")
    vad_energy_mean_scale: float = setting(0.5, "Share of the mean log energy added to it.", low=0)
    vad_frames_context: int = setting(0, "Frames on each side that vote.", low=0, high=10_000)
    vad_proportion_threshold: float = setting(0.6, "Share of the votes needed.", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.front_end != "kaldi" and (self.detect_speech or self.normalize_level):
            raise InputError("--detect-speech and --normalize-level need --front-end=kaldi")
        if self.detect_speech and (self.frame_length < 20 or self.sample_frequency < 6000):
            raise InputError("--detect-speech needs frames of at least 20 ms and a rate of at least 6000 Hz")

    @property
    def dim(self) -> int:
        return self.num_ceps * (1 + self.deltas)


@dataclass(frozen=True, kw_only=True)
class AugmentOptions(Settings):
    """How often, and how strongly, each distortion is applied."""

    clean_prob: float = setting(0.1, "Share of segments that only change speed.", low=0, high=1)
    equalizer_db: float = setting(6.0, "Largest spread of the random equaliser in dB.", low=0, high=40)
    band_prob: float = setting(0.75, "Share with band limits.", low=0, high=1)
    noise_prob: float = setting(0.85, "Share with coloured noise.", low=0, high=1)
    min_snr: float = setting(12.0, "Lowest signal-to-noise ratio in dB.")
    max_snr: float = setting(40.0, "Highest signal-to-noise ratio in dB.")
    reverb_prob: float = setting(0.1, "Share with reverberation.", low=0, high=1)
    clip_prob: float = setting(0.05, "Share with clipping.", low=0, high=1)
    codec_prob: float = setting(0.15, "Share sent through one of --codecs.", low=0, high=1)
    gain_db: float = setting(20.0, "Peaks fall up to this far below full scale, in dB.", low=0, high=60)
    codecs: str = setting(
        "ulaw,alaw,gsm",
        f"From {', '.join(CODECS)}; one named twice is drawn twice as often. amr and codec2 need their libraries.",
    )
    low_pass_prob: float = setting(0.0, "Share cut off sharply, somewhere between 3.4 and 8 kHz.", low=0, high=1)
    tone_prob: float = setting(0.0, "Share with a squelch tone or mains hum.", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        for codec in self.codecs.split(","):
            check_choice("codecs", codec, CODECS)
