// The one player. It holds a whole recording, or one clip, after which it may go on through a list.

const player = byId("player");
const SPEEDS = [0.5, 0.75, 1, 1.25, 1.5, 2, 3];
// `heard` holds the keys of the clips that have played, and `from` is where the clip starts in the player's audio.
const listening = { clip: null, from: 0, until: Infinity, list: [], url: null, recording: null, heard: new Set() };

function load(url, seconds) {
  if (url !== listening.url) player.src = listening.url = url;
  player.currentTime = seconds;
}

function start(whyNot) {
  return player.play().then(() => true, error => {
    if (error.name !== "AbortError") say(whyNot, true);
  });
}

function stop() {
  player.pause();
  listening.clip = null;
  showPlaying();
}

function playClip(clip, list = []) {
  const audio = source.audioOf(clip), whyNot = source.whyNot(clip);
  stop();
  if (!audio) return say(whyNot, true);
  Object.assign(listening, { clip, list, recording: null, from: audio.from ?? 0, until: audio.until ?? Infinity });
  say(`${clip.called}: ${clip.title} ${audio.remark ?? ""}`);
  load(audio.url, listening.from);
  start(whyNot).then(hasStarted => hasStarted && listening.heard.add(clip.key));
}

// It goes on from where it was, if that was in the same recording.
function holdRecording(key, url) {
  const isSame = listening.recording === key, wasPlaying = isSame && !player.paused;
  Object.assign(listening, { clip: null, list: [], until: Infinity, recording: key });
  if (!url) {
    player.removeAttribute("src");
    listening.url = null;
    player.load();
  } else if (url !== listening.url || !isSame) {
    load(url, isSame ? player.currentTime : 0);
    wasPlaying ? start("") : player.pause();
  }
}

function stepThroughList(step) {
  const { list, clip } = listening, rest = step > 0 ? list.slice(list.indexOf(clip) + 1) : list.slice(0, Math.max(0, list.indexOf(clip))).reverse();
  const next = rest.find(source.audioOf);
  next ? playClip(next, list) : stop();
}

function showPlaying() {
  document.querySelectorAll(".play").forEach(item => item.ariaPressed = !player.paused && item.dataset.key === listening.clip?.key);
  page.follow();
}

function playButton(clip, text = clip.title, list = () => []) {
  const made = button(`\u25B6\uFE0E ${text}`, () => listening.clip?.key === clip.key && !player.paused ? stop() : playClip(clip, list()),
    { className: "play", ariaPressed: false, title: `Play ${clip.title}` });
  made.dataset.key = clip.key;
  return made;
}

// Time updates come only four times a second, which is slower than words.
function followWhilePlaying() {
  if (player.currentTime >= listening.until) return stepThroughList(1);
  page.follow();
  if (!player.paused) setTimeout(followWhilePlaying, 50);
}

function setSpeed(place) {
  byId("speed").selectedIndex = Math.max(0, Math.min(SPEEDS.length - 1, place));
  player.playbackRate = player.defaultPlaybackRate = SPEEDS[byId("speed").selectedIndex];
}

const playOrPause = () => player.paused ? listening.url && start("This audio cannot be played.") : player.pause();
const skip = seconds => player.currentTime = Math.max(listening.from * !listening.recording, player.currentTime + seconds);
const PLAYER_KEYS = {
  "Space": ["Play or pause", playOrPause],
  "P": ["The same, wherever the focus is", playOrPause],
  "ArrowLeft": ["Back 5 s", () => skip(-5)],
  "ArrowRight": ["On 5 s", () => skip(5)],
  "-": ["Slower", () => setSpeed(byId("speed").selectedIndex - 1)],
  "+": ["Faster", () => setSpeed(byId("speed").selectedIndex + 1)],
};

byId("speed").append(...SPEEDS.map(speed => new Option(`${speed}\u00D7`, speed, false, speed === 1)));
byId("speed").onchange = () => setSpeed(byId("speed").selectedIndex);
player.onplay = () => { showPlaying(); followWhilePlaying(); };
player.onpause = player.onseeking = showPlaying;
player.onended = () => listening.clip && stepThroughList(1);
