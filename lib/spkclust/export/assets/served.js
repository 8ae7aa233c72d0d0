// Where the page gets its data from spkclust review, and can correct.

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => { throw new Error("The server has stopped. Start spkclust review again."); });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const source = {
  about: "A speaker here is an estimate, not an identification. Each correction is saved at once.",
  isActing: false,
  get: (view, parameters = {}) => request(`${view}?${new URLSearchParams(parameters)}`),
  audioOf: clip => clip.playable ? { url: `audio/${clip.id}` } : null,
  whyNot: clip => clip.playable ? `${clip.file} is gone, or holds other audio now.` : `No audio file is known for ${clip.title}.`,

  // Does a correction to what the page shows, says what it did, and shows the result: here, or at `next`.
  // Until then it takes no other.
  async act(action, values = {}, next = null, onDone = () => {}) {
    if (source.isActing) return;
    const body = JSON.stringify({ ...values, heard: [...listening.heard], seen: page.overview.seen });
    byId("dialog").close();
    document.body.ariaBusy = source.isActing = true;
    say("Working\u2026");
    try {
      const { done } = await request(action, { method: "POST", headers: { "Content-Type": "application/json" }, body });
      onDone();
      if (next) history.pushState(null, "", next);
      await draw();
      say(done);
    } catch (error) {
      say(error.message, true);
    }
    document.body.ariaBusy = source.isActing = false;
  },
};

// The second click of a double click may come after the first is done, and land on whatever is there by then.
addEventListener("click", event => {
  if (event.detail < 2 || !event.target.closest("button") || event.target.closest(".zoom")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

// A watcher may add clips at any time. The list that someone is working in must not jump.
setInterval(async () => {
  const { turn } = page, now = await source.get("overview").catch(() => page.overview);
  if (turn === page.turn && !source.isActing) byId("refresh").hidden = String(now?.version) === String(page.overview?.version);
}, 2000);
