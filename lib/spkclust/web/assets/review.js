"use strict";
// Each view is a function from the address's parameters to what the page shows.

let shownVersion = null, drawing = 0;

function say(text, failed = false) {
  byId("said").textContent = text;
  byId("said").className = failed ? "failed" : "";
}

async function ask(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => { throw new Error("The server has stopped. Start spkclust review again."); });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const get = (view, parameters = {}) => ask(`${view}?${new URLSearchParams(parameters)}`);
const address = (view, parameters = {}) => `#${view}?${new URLSearchParams(parameters)}`;
const link = (text, view, parameters) => element("a", { href: address(view, parameters) }, text);
const button = (text, onclick, className = "") => element("button", { type: "button", onclick, className }, text);
const called = ({ speaker, name }) => name ?? `Speaker ${speaker}`;
const speakerLink = who => [swatch(who.speaker), link(called(who), "speaker", { speaker: who.speaker })];
const sourceOf = clip => clip.playable ? `audio/${clip.id}` : null;
const listen = (clip, text = clip.title) => playButton(clip, sourceOf(clip), text);
const percent = chance => `${Math.round(100 * chance)}%`;
listening.onFailure = clip => say(clip.playable ? `${clip.file} cannot be read. Was it moved?` : `No audio file is known for ${clip.title}.`, true);

// Does a correction, says what it did, and shows the result: here, or at `next`.
async function act(action, request = {}, next = null) {
  try {
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) };
    say((await ask(action, options)).done);
  } catch (error) {
    return say(error.message, true);
  }
  if (next && next !== location.hash) location.hash = next;
  else await draw();
}

function forget(what, request, next) {
  const dialog = byId("sure");
  dialog.querySelector("p").textContent = `Forget ${what}? The voice is erased from the state, and this cannot be undone.`;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && act("forget", request, next);
  dialog.showModal();
}

function field(label, buttonText, onSubmit, value = "") {
  const input = element("input", { type: "text", value, placeholder: label, ariaLabel: label });
  return element("form", { onsubmit(event) { event.preventDefault(); onSubmit(input.value); } }, input, element("button", {}, buttonText));
}

function pager(found, view, parameters) {
  const to = (text, page) => page < 1 || page > found.pages ? null : link(text, view, { ...parameters, page });
  const parts = [to("Previous", found.page - 1), ` page ${found.page} of ${found.pages} `, to("Next", found.page + 1)];
  return element("p", { hidden: found.pages < 2 }, ...parts);
}

function orders(choices, view, parameters) {
  const select = element("select", {}, ...Object.entries(choices).map(([value, text]) => new Option(text, value, false, value === parameters.order)));
  select.onchange = () => location.hash = address(view, { ...parameters, order: select.value, page: 1 });
  return element("label", {}, "Order: ", select);
}

// Tick boxes, and what is ticked.
function selection() {
  const ticked = new Set();
  return {
    values: () => [...ticked],
    box: (value, label) => element("input", { type: "checkbox", ariaLabel: `Select ${label}`,
      onchange: event => event.target.checked ? ticked.add(value) : ticked.delete(value) }),
  };
}

function speakerTable(speakers) {
  const { values, box } = selection();
  const compare = () => values().length === 2 ? location.hash = address("compare", { first: values()[0], second: values()[1] })
    : say("Select two speakers to compare.", true);
  return [
    element("div", { className: "tools" }, button("Compare selected", compare), button("Merge selected", () => act("merge", { speakers: values() }))),
    table(["speaker", "clips", "talk time", "first heard", "last heard", ""], speakers.map(who => [
      [box(who.speaker, called(who)), " ", ...speakerLink(who)], who.segments, clock(who.seconds), moment(who.first_heard),
      moment(who.last_heard), listen(who.example, "Hear")])),
  ];
}

function clipTable(clips, emptied = null) {
  const { values, box } = selection();
  const next = () => values().length === clips.length ? emptied : null;
  const chosen = then => values().length ? then() : say("Select a clip first.", true);
  const notes = clip => [clip.confirmed && "confirmed", clip.copy && "copy"].filter(Boolean).join(", ");
  return [
    element("div", { className: "tools" },
      field("Name or number; empty for a new speaker", "Move selected", text => chosen(() => act("move", { keys: values(), text }, next()))),
      button("Confirm selected", () => chosen(() => act("confirm", { keys: values() }))),
      button("Forget selected", () => chosen(() => forget(counted(values().length, "clip"), { keys: values() }, next())), "danger")),
    table(["clip", "speaker", "confidence", "time", "recorded", ""], clips.map(clip => [
      [box(clip.key, clip.title), " ", listen(clip)], speakerLink(clip), clip.confidence.toFixed(2), stretch(clip), moment(clip.heard), notes(clip)])),
  ];
}

const heading = text => element("h2", {}, text);
const note = text => element("p", {}, text);

// An analysis that is behind is shown at once. The view is drawn again when the new one is ready, unless it is in use.
function catchingUp(found, view) {
  if (found.current) return null;
  const turn = drawing, notice = note("Working out the latest changes\u2026");
  const check = async () => {
    if (turn !== drawing) return;
    if (!(await get(view)).current) return setTimeout(check, 1500);
    if (turn !== drawing) return;
    const isBusy = listening.key || document.querySelector("main :checked") || document.activeElement.closest("main *");
    if (isBusy) notice.replaceChildren(button("Show the latest", draw));
    else draw({ keepFocus: true });
  };
  setTimeout(check, 300);
  return notice;
}

const views = {
  async speakers(parameters) {
    const found = await get("speakers", parameters);
    return [heading("Speakers"), orders({ name: "named first", talk: "most talk time", last: "last heard" }, "speakers", parameters),
      ...speakerTable(found.speakers), pager(found, "speakers", parameters)];
  },

  async speaker(parameters) {
    const found = await get("clips", parameters), who = found.speaker, speakers = [who.speaker];
    return [
      heading(who.name ? `${who.name} (speaker ${who.speaker})` : called(who)),
      note(`${counted(who.segments, "clip")}, ${clock(who.seconds)}; first heard ${moment(who.first_heard)}, last heard ${moment(who.last_heard)}.`),
      element("div", { className: "tools" }, field("Name", "Save name", text => act("name", { speakers, text }), who.name ?? ""),
        who.segments > 1 && button("Is this two people?", () => location.hash = address("compare", { first: who.speaker, second: who.speaker })),
        button("Forget this speaker", () => forget(called(who), { speakers }, "#speakers"), "danger")),
      orders({ time: "time of recording", doubt: "most doubtful first" }, "speaker", parameters),
      ...clipTable(found.clips, found.pages > 1 ? null : "#speakers"), pager(found, "speaker", parameters)];
  },

  async search(parameters) {
    const [named, found] = await Promise.all([get("speakers", { text: parameters.text }), get("clips", parameters)]);
    if (!named.total && !found.total) return [heading("Search"), note(`Nothing matches \u201C${parameters.text}\u201D.`)];
    return [...named.total ? [heading(`${counted(named.total, "speaker")} found`), ...speakerTable(named.speakers)] : [],
      ...found.total ? [heading(`${counted(found.total, "clip")} found`), ...clipTable(found.clips), pager(found, "search", parameters)] : []];
  },

  async queue() {
    const found = await get("queue"), hear = (first, second) => link("Listen and answer", "compare", { first: first.speaker, second: second.speaker, from: "queue" });
    const section = (title, items, show) => [heading(title), ...items.length ? show() : [note(found.current ? "None." : "")]];
    return [catchingUp(found, "queue"),
      ...section("Two speakers that may be one person", found.pairs, () => [table(["speaker", "and", "chance", ""],
        found.pairs.map(({ first, second, chance }) => [speakerLink(first), speakerLink(second), percent(chance), hear(first, second)]))]),
      ...section("Speakers that may be two people", found.mixed, () => [table(["speaker", "clips", "score for one voice", ""],
        found.mixed.map(({ speaker, oneVoice }) => [speakerLink(speaker), speaker.segments, percent(oneVoice), hear(speaker, speaker)]))]),
      ...section("Doubtful clips", found.clips, () => clipTable(found.clips))];
  },

  async compare(parameters) {
    const { sides } = await get("sides", parameters), speakers = sides.map(side => side.speaker.speaker), isOne = speakers[0] === speakers[1];
    const next = parameters.from === "queue" ? "#queue" : "#speakers";
    const side = ({ speaker, size, clips }, place) => element("section", { className: "side" },
      element("h3", {}, ...isOne ? [["The larger half", "The smaller half"][place]] : speakerLink(speaker), `, ${counted(size, "clip")}`),
      ...clips.map(clip => listen(clip)));
    const answer = (id, text, action) => Object.assign(button(text, () => act(action, { speakers: isOne ? speakers.slice(1) : speakers }, next)), { id });
    return [heading(isOne ? `Is ${called(sides[0].speaker)} one person?` : "Are these the same person?"),
      note("Keys: 1 and 2 play the next clip of a side, S answers same, D different. Either answer binds later clustering."),
      element("div", { className: "columns" }, ...sides.map(side)),
      element("div", { className: "answers" }, answer("same", "Same", isOne ? "confirm" : "merge"), answer("different", "Different", isOne ? "split" : "apart"))];
  },

  async map(parameters) {
    const [map, times] = await Promise.all([get("map"), get("timeline", parameters)]);
    const pointed = element("p", { id: "pointed", role: "status" }, "Point at a clip to see it, and click to hear it. The arrow keys and Enter do the same.");
    const onPoint = clip => pointed.replaceChildren(`${clip.title}, `, ...speakerLink(clip), `, confidence ${clip.confidence.toFixed(2)}, ${moment(clip.heard)}`);
    const onPick = clip => clip ? (onPoint(clip), play(clip, sourceOf(clip))) : stop();
    const names = new Map(times.clips.map(clip => [clip.speaker, clip.name ?? clip.speaker]));
    const canvas = (id, label, clips, layout) => {
      const made = element("canvas", { id, role: "img", ariaLabel: label });
      (made.plot = new Plot(made, { onPoint, onPick })).show(clips, layout);
      return made;
    };
    const isOneRecording = times.clips.every(clip => clip.recording && clip.recording === times.clips[0].recording);
    return [catchingUp(map, "map"), element("div", { className: "columns" },
      element("section", {}, heading("Map of voices"), note("Clips that sound alike lie close together; at most 3,000 are shown."), canvas("map", "Map of voices", map.clips, mapLayout(map.clips))),
      element("section", {}, heading("Timeline"), note("One row a speaker, with the clips in order of time."),
        canvas("timeline", "Timeline", times.clips, timelineLayout(times.clips, speaker => names.get(speaker), isOneRecording)), pager(times, "map", parameters))),
    pointed];
  },

  export: () => [heading("Export"), note("Voices are personal data, and so are these files."), element("ul", {}, ...Object.entries({
    "speakers.csv": "one row for each clip, for a spreadsheet",
    "speakers.rttm": "who spoke when, for other speech tools",
    "report.html": "one page with clips to play, to send to someone",
  }).map(([name, use]) => element("li", {}, element("a", { href: `export/${name}` }, name), `: ${use}`)))],
};

async function showOverview() {
  const found = await get("overview");
  document.title = `${found.state}: review speakers`;
  figures([[found.speakers, found.speakers === 1 ? "speaker" : "speakers"], [found.clips, found.clips === 1 ? "clip" : "clips"]]);
  Object.assign(byId("undo"), { disabled: !found.undo, textContent: found.undo ? `Undo ${found.undo}` : "Undo" });
  return String(found.version);
}

async function draw({ keepFocus = false } = {}) {
  const turn = ++drawing, [name, query] = location.hash.slice(1).split("?"), view = Object.hasOwn(views, name) ? name : "speakers";
  let parts;
  stop();
  try {
    shownVersion = await showOverview();
    parts = await views[view](Object.fromEntries(new URLSearchParams(query)));
  } catch (error) {
    parts = [note(error.message), link("Back to the speakers", "speakers")];
  }
  if (turn !== drawing) return;
  stop();
  byId("view").replaceChildren(...parts.filter(Boolean));
  byId("refresh").hidden = true;
  document.querySelectorAll("nav a").forEach(item => item.ariaCurrent = item.hash === `#${view}` ? "page" : null);
  if (!keepFocus && !byId("search").contains(document.activeElement)) byId("view").focus({ preventScroll: true });
}

function playNextOfSide(place) {
  const side = document.querySelectorAll(".side")[place], buttons = side?.querySelectorAll(".play");
  if (buttons?.length) buttons[(side.played = (side.played ?? -1) + 1) % buttons.length].click();
}

const KEYS = {
  "/": () => byId("search").elements.text.focus(),
  u: () => byId("undo").click(),
  s: () => byId("same")?.click(),
  d: () => byId("different")?.click(),
  1: () => playNextOfSide(0),
  2: () => playNextOfSide(1),
  escape: stop,
};
onkeydown = event => {
  const isTyping = event.target.matches("input:not([type=checkbox]), select") || byId("sure").open;
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key.toLowerCase())) return;
  event.preventDefault();
  KEYS[event.key.toLowerCase()]();
};

byId("search").onsubmit = event => {
  event.preventDefault();
  const text = event.target.elements.text.value.trim();
  location.hash = text ? address("search", { text }) : "#speakers";
};
byId("undo").onclick = () => act("undo");
byId("refresh").onclick = () => draw();
byId("terms").append(glossary({ ...TERMS,
  "Confirmed": "A person has placed this clip, so re-clustering leaves it there. Every correction confirms the speakers that it touches.",
  "Copy": "The same speech as an earlier clip. It adds no evidence.",
  "Keys": "/ searches, U undoes, Esc stops the sound. Tab reaches everything else.",
}));
onhashchange = () => draw();
// A watcher may add clips at any time. The list that someone is working in must not jump.
setInterval(async () => {
  const turn = drawing, version = await showOverview().catch(() => shownVersion);
  if (turn === drawing) byId("refresh").hidden = version === shownVersion;
}, 2000);
draw({ keepFocus: true });
