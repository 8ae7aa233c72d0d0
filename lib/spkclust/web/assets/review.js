"use strict";
// Each view is a function from the address's parameters to what the page shows.

let shown = null, drawing = 0, isActing = false;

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
const called = ({ speaker, name }) => name ?? `Speaker ${speaker}`;
const speakerLink = who => [swatch(who.speaker), link(called(who), "speaker", { speaker: who.speaker })];
const sourceOf = clip => clip.playable ? `audio/${clip.id}` : null;
const listen = (clip, text = clip.title) => playButton(clip, sourceOf(clip), text);
const percent = chance => `${Math.round(100 * chance)}%`;
listening.whyNot = clip => clip.playable ? `${clip.file} is gone, or holds other audio now.` : `No audio file is known for ${clip.title}.`;

// Does a correction to what the page shows, says what it did, and shows the result: here, or at `next`.
// Until then it takes no other.
async function act(action, request = {}, next = null) {
  if (isActing) return;
  const clicked = document.activeElement.closest("main *");
  const body = JSON.stringify({ ...request, heard: [...listening.heard], seen: shown.seen });
  document.body.ariaBusy = isActing = true;
  say("Working\u2026");
  try {
    say((await ask(action, { method: "POST", headers: { "Content-Type": "application/json" }, body })).done);
    if (next) history.pushState(null, "", next);
    await draw();
  } catch (error) {
    say(error.message, true);
    tell(clicked, error.message, true);
  }
  document.body.ariaBusy = isActing = false;
}

// The second click of a double click may come after the first is done, and land on whatever is there by then.
addEventListener("click", event => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

function forget(what, request, next) {
  const dialog = byId("sure");
  dialog.querySelector("p").textContent = `Forget ${what}? The voice is erased from the state, and this cannot be undone.`;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && act("forget", request, next);
  dialog.showModal();
}

function field(label, buttonText, onSubmit, value = "", list = null) {
  const input = element("input", { type: "text", value, placeholder: label, ariaLabel: label });
  if (list) input.setAttribute("list", list);
  return element("form", { onsubmit(event) { event.preventDefault(); onSubmit(input.value); } }, input, element("button", {}, buttonText));
}

function pager(found, view, parameters, name = "page") {
  const to = (text, page) => page < 1 || page > found.pages ? null : link(text, view, { ...parameters, [name]: page });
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
  const boxes = new Map();
  const all = element("input", { type: "checkbox", onchange: () => boxes.forEach(box => box.checked = all.checked) });
  return {
    values: () => [...boxes.keys()].filter(value => boxes.get(value).checked),
    box: (value, label) => boxes.set(value, element("input", { type: "checkbox", ariaLabel: `Select ${label}` })).get(value),
    all: element("label", {}, all, " Select all"),
  };
}

const complain = text => tell(document.activeElement, text, true);

function speakerTable(speakers) {
  const { values, box, all } = selection();
  const compare = () => values().length === 2 ? location.hash = address("compare", { first: values()[0], second: values()[1] })
    : complain("Select two speakers to compare.");
  return [
    element("div", { className: "tools" }, all, button("Compare selected", compare), button("Merge selected", () => act("merge", { speakers: values() }))),
    table(["speaker", "clips", "talk time", "first heard", "last heard", ""], speakers.map(who => [
      [box(who.speaker, called(who)), " ", ...speakerLink(who)], who.segments, duration(who.seconds), moment(who.first_heard),
      moment(who.last_heard), listen(who.example, "Hear")])),
  ];
}

function clipTable(clips, emptied = null) {
  const { values, box, all } = selection();
  const next = () => values().length === clips.length ? emptied : null;
  const chosen = then => values().length ? then() : complain("Select a clip first.");
  const notes = clip => [clip.confirmed && "confirmed", clip.copy && "copy", clip.talkgroup && `talkgroup ${clip.talkgroup}`, clip.unit && `unit ${clip.unit}`].filter(Boolean).join(", ");
  return [
    element("div", { className: "tools" },
      all, field("Name or number; empty for a new speaker", "Move selected", text => chosen(() => act("move", { keys: values(), text }, next())), "", "names"),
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
    const isBusy = listening.clip || document.querySelector("main :checked") || document.activeElement.closest("main *");
    if (isBusy) notice.replaceChildren(button("Show the latest", draw));
    else draw({ keepFocus: true });
  };
  setTimeout(check, 300);
  return notice;
}

const EXPORTS = {
  "speakers.csv": "one row for each clip, for a spreadsheet",
  "talk-times.csv": "each speaker's talk time in each recording",
  "speakers.rttm": "who spoke when, for other speech tools",
  "report.html": "one page with clips to play, to send to someone",
};
const exports = parameters => element("ul", {}, ...Object.entries(EXPORTS).map(([name, use]) =>
  element("li", {}, element("a", { href: `export/${name}?${new URLSearchParams(parameters)}` }, name), `: ${use}`)));

function filters(parameters) {
  const kinds = { speaker: "text", talkgroup: "text", unit: "text", from: "datetime-local", until: "datetime-local" };
  const inputs = Object.entries(kinds).map(([name, type]) => element("input", { name, type, value: parameters[name] ?? "" }));
  inputs[0].setAttribute("list", "names");
  const onsubmit = event => {
    event.preventDefault();
    location.hash = address("search", [["text", parameters.text], ...inputs.map(({ name, value }) => [name, value])].filter(([, value]) => value));
  };
  return element("form", { className: "filters", onsubmit },
    ...inputs.map(input => element("label", {}, `${input.name[0].toUpperCase()}${input.name.slice(1)} `, input)), element("button", {}, "Filter"));
}

function questionRow({ kind, probability, first, second, clip }) {
  const what = kind === "same" ? [...speakerLink(first), " and ", ...speakerLink(second), " may be one person"]
    : kind === "mixed" ? [...speakerLink(first), " may be two people"]
      : [listen(clip), first.speaker === second.speaker ? " may not be " : " may be ", ...speakerLink(second)];
  return [what, percent(probability), link("Listen and answer", "compare", { first: first.speaker, second: second.speaker, clip: clip?.id ?? 0, back: "queue" })];
}

const views = {
  async speakers(parameters) {
    const found = await get("speakers", parameters);
    return [heading("Speakers"), orders({ name: "named first", talk: "most talk time", last: "last heard" }, "speakers", parameters),
      ...speakerTable(found.speakers), pager(found, "speakers", parameters)];
  },

  async speaker(parameters) {
    const found = await get("clips", { ...parameters, speaker: `speaker ${parameters.speaker}` }), who = found.speaker, speakers = [who.speaker];
    return [
      heading(who.name ? `${who.name} (speaker ${who.speaker})` : called(who)),
      note(`${counted(who.segments, "clip")}, ${duration(who.seconds)}; first heard ${moment(who.first_heard)}, last heard ${moment(who.last_heard)}.`),
      element("div", { className: "tools" }, field("Name", "Save name", text => act("name", { speakers, text }), who.name ?? ""),
        who.segments > 1 && button("Is this two people?", () => location.hash = address("compare", { first: who.speaker, second: who.speaker })),
        button("Forget this speaker", () => forget(`the ${counted(who.segments, "clip")} of ${called(who)}`, { speakers }, "#speakers"), "danger")),
      orders({ time: "time of recording", doubt: "most doubtful first" }, "speaker", parameters),
      ...clipTable(found.clips, found.pages > 1 ? null : "#speakers"), pager(found, "speaker", parameters)];
  },

  async search(parameters) {
    const parts = [filters(parameters)];
    try {
      const [named, found] = await Promise.all([get("speakers", { ...parameters, page: parameters.speakersPage ?? 1 }), get("clips", parameters)]);
      if (!named.total && !found.total) parts.push(heading("Search"), note("Nothing matches."));
      if (named.total) parts.push(heading(`${counted(named.total, "speaker")} found`), ...speakerTable(named.speakers), pager(named, "search", parameters, "speakersPage"));
      if (found.total) parts.push(heading(`${counted(found.total, "clip")} found`), ...clipTable(found.clips), pager(found, "search", parameters),
        element("h3", {}, "Export these clips"), exports(parameters));
    } catch (error) {
      parts.push(element("p", { className: "failed" }, error.message));
    }
    return parts;
  },

  async queue() {
    const found = await get("queue");
    return [catchingUp(found, "queue"), heading("To check"), note("The answers that would mend most come first."),
      found.questions.length ? table(["question", "chance", ""], found.questions.map(questionRow)) : note(found.current ? "Nothing needs checking." : "")];
  },

  async compare(parameters) {
    const { question, sides } = await get("sides", parameters), next = parameters.back === "queue" ? "#queue" : "#speakers";
    const titles = { mixed: ["The larger half", "The smaller half"], clip: ["This clip"] }[question.kind] ?? [];
    const side = ({ speaker, size, clips }, place) => element("section", { className: "side" },
      element("h3", {}, ...titles[place] ? [titles[place]] : speakerLink(speaker), `, ${counted(size, "clip")}`), ...clips.map(clip => listen(clip)));
    const answer = (id, text) => Object.assign(button(text, () => act(id, question, next)), { id });
    return [heading(question.kind === "mixed" ? `Is ${called(sides[0].speaker)} one person?` : "Are these the same person?"),
      note("Keys: 1 and 2 play the next clip of a side, S answers same, D different. The answer is kept with the clips that you played, or else the first of each side."),
      element("div", { className: "columns" }, ...sides.map(side)),
      element("div", { className: "answers" }, answer("same", "Same"), answer("different", "Different"))];
  },

  async map(parameters) {
    const [found, times] = await Promise.all([get("map"), get("timeline", parameters)]);
    const events = {
      describe: clip => [`${clip.title}, `, ...speakerLink(clip), `, confidence ${clip.confidence.toFixed(2)}, ${moment(clip.heard)}`],
      onPick: (clip, beside) => clip ? play(clip, sourceOf(clip), beside) : stop(),
    };
    const names = new Map(times.clips.map(clip => [clip.speaker, clip.name ?? clip.speaker]));
    const map = plotPanel("map", "Map of voices", events), timeline = timelinePanel(events);
    map.plot.show(found.clips, mapLayout(found.clips));
    timeline.show(times.clips, speaker => names.get(speaker), times.clips.every(clip => clip.recording && clip.recording === times.clips[0].recording));
    return [catchingUp(found, "map"), element("div", { className: "columns" },
      element("section", {}, heading("Map of voices"), note("Clips that sound alike lie close together; at most 3,000 are shown."), map),
      element("section", {}, heading("Timeline"), note("One row a speaker, with the clips in order of time."), timeline, pager(times, "map", parameters)))];
  },

  export: () => [heading("Export"), note("Voices are personal data, and so are these files. To export only some clips, search for them first."), exports({})],
};

function showOverview(found) {
  document.title = `${found.state}: review speakers`;
  figures([[found.speakers, found.speakers === 1 ? "speaker" : "speakers"], [found.clips, found.clips === 1 ? "clip" : "clips"]]);
  for (const [id, text] of [["undo", "Undo"], ["redo", "Redo"]]) {
    Object.assign(byId(id), { disabled: !found[id], textContent: found[id] ? `${text} ${found[id].description}` : text, onclick: () => act(id, { action: found[id].id }) });
  }
}

async function draw({ keepFocus = false } = {}) {
  const turn = ++drawing, [name, query] = location.hash.slice(1).split("?"), view = Object.hasOwn(views, name) ? name : "speakers";
  let parts, overview = shown, names = [];
  stop();
  try {
    overview = await get("overview");
    [parts, { names }] = await Promise.all([views[view](Object.fromEntries(new URLSearchParams(query))), get("names")]);
  } catch (error) {
    parts = [note(error.message), link("Back to the speakers", "speakers")];
  }
  if (turn !== drawing) return;
  stop();
  listening.heard.clear();
  if (overview) showOverview(shown = overview);
  byId("names").replaceChildren(...names.map(who => new Option(`speaker ${who.speaker}`, /^\d+$/.test(who.name) ? `name ${who.name}` : who.name)));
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
  r: () => byId("redo").click(),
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
byId("refresh").onclick = () => draw();
byId("terms").append(glossary({ ...TERMS,
  "Confirmed": "A person has heard or placed this clip, so re-clustering keeps to what they said of it.",
  "Copy": "The same speech as an earlier clip. It adds no evidence.",
  "Keys": "/ searches, U undoes, R redoes, Esc stops the sound. Tab reaches everything else.",
}));
onhashchange = () => draw();
// A watcher may add clips at any time. The list that someone is working in must not jump.
setInterval(async () => {
  const turn = drawing, now = await get("overview").catch(() => shown);
  if (turn === drawing && !isActing) byId("refresh").hidden = String(now?.version) === String(shown?.version);
}, 2000);
draw({ keepFocus: true });
