// From the address to a view, and the keys that work in all of them.

function currentView() {
  const [name, query] = location.hash.slice(1).split("?"), { recordings, recording, hasCalls } = page.overview;
  const isKnown = Object.hasOwn(views, name) && (source.act || !["queue", "export"].includes(name));
  if (isKnown) return [name, Object.fromEntries(new URLSearchParams(query))];
  return recording ? (recordings > 1 ? ["recordings", {}] : ["recording", { key: recording }]) : [hasCalls ? "day" : "speakers", {}];
}

function showOverview(view) {
  const found = page.overview;
  const links = [
    found.recordings === 1 && found.recording ? ["Recording", "recording", { key: found.recording }] : found.recordings > 0 && ["Recordings", "recordings"],
    ["Speakers", "speakers"], found.hasTimes && ["Days", "day"], source.act && ["To check", "queue"], ["Search", "search"], ["Map", "map"],
    found.skipped > 0 && ["Skipped", "skipped"], source.act && ["Export", "export"],
  ].filter(Boolean);
  byId("views").replaceChildren(...links.map(parts => Object.assign(link(...parts), { ariaCurrent: parts[1] === view ? "page" : null })));
  for (const [id, text] of [["undo", "Undo"], ["redo", "Redo"]]) {
    Object.assign(byId(id), { hidden: !found[id], textContent: `${text} ${found[id]?.description ?? ""}`, onclick: () => source.act(id, { action: found[id].id }) });
  }
}

async function draw({ keepFocus = false } = {}) {
  const turn = ++page.turn, scrolled = page.address === location.hash ? scrollY : 0;
  let parts, view = "", names = [];
  try {
    page.overview = await source.get("overview");
    const [name, parameters] = currentView();
    [parts, { names }] = await Promise.all([views[view = name](parameters), source.get("names")]);
  } catch (error) {
    parts = [note(error.message), link("Back to the speakers", "speakers")];
  }
  if (turn !== page.turn) return;
  Object.assign(page, { keys: parts.keys ?? {}, follow: () => {}, address: location.hash });
  if (!parts.open) stop();
  listening.heard.clear();
  if (page.overview) showOverview(view);
  byId("names").replaceChildren(...names.map(who => new Option(`speaker ${who.speaker}`, /^\d+$/.test(who.name) ? `name ${who.name}` : who.name)));
  byId("view").replaceChildren(...parts.filter(Boolean));
  byId("refresh").hidden = true;
  scrollTo(0, scrolled);
  page.follow = parts.follow ?? page.follow;
  parts.open?.();
  if (!keepFocus && !byId("search").contains(document.activeElement)) byId("view").focus({ preventScroll: true });
}

const allKeys = () => ({
  "Escape": ["Stop", stop],
  ...PLAYER_KEYS,
  ...page.keys,
  "/": ["Search", () => byId("search").elements.text.focus()],
  ...source.act && { "U": ["Undo", () => page.overview.undo && byId("undo").click()], "R": ["Redo", () => page.overview.redo && byId("redo").click()] },
  "?": ["Show the keys", showKeys],
});

function showKeys() {
  ask("Keys", table(["key", "does"], Object.entries(allKeys()).map(([key, [what]]) => [element("kbd", {}, key.replace("Arrow", "")), what])),
    note("Tab reaches everything else. Escape leaves a field."));
}

onkeydown = event => {
  const { target } = event, key = { " ": "Space", "=": "+" }[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  if (byId("dialog").open || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(allKeys(), key)) return;
  if (target.matches("input:not([type=checkbox]), select")) return void (key === "Escape" && byId("view").focus({ preventScroll: true }));
  const isItsOwn = (key === "Space" && target.matches("button, input, summary, audio")) || (key.startsWith("Arrow") && target === player);
  if (isItsOwn || (event.repeat && !/^(Arrow.*|[,.JK])$/.test(key))) return;
  event.preventDefault();
  allKeys()[key][1]();
};

const TERMS = {
  "Speaker": "A group of clips or turns that sound like one person.",
  "Confidence": "The chance, from 0 to 1, that a clip's group is mostly that clip's speaker. Under 0.9 it is doubtful.",
  "Confirmed": "A person has heard or placed this clip, so re-clustering keeps to what they said of it.",
  "Copy": "The same speech as an earlier clip. It adds no evidence.",
  "Map": "Clips that sound alike lie close together. Its directions mean nothing.",
  "Purity and K": "Where the true speakers are known: how far each group is one person, and each person one group. K joins the two, and is 1 at best.",
};
byId("terms").append(...Object.entries(TERMS).flatMap(([term, meaning]) => [element("dt", {}, term), element("dd", {}, meaning)]));
byId("about").textContent = source.about;
byId("help").onclick = showKeys;
byId("refresh").onclick = () => draw();
byId("search").onsubmit = event => {
  event.preventDefault();
  location.hash = address("search", { query: event.target.elements.text.value.trim() });
};
onhashchange = () => draw();
draw({ keepFocus: true });
