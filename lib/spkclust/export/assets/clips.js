// Speakers and their clips: lists, searches, a day of calls, and the map.

// Tick boxes, and what is ticked. A report has none.
function selection() {
  const boxes = new Map();
  const all = element("input", { type: "checkbox", onchange: () => boxes.forEach(box => box.checked = all.checked) });
  return {
    values: () => [...boxes.keys()].filter(value => boxes.get(value).checked),
    box: (value, label) => source.act ? boxes.set(value, element("input", { type: "checkbox", ariaLabel: `Select ${label}` })).get(value) : null,
    all: element("label", {}, all, " Select all"),
  };
}

function forget(what, request, next) {
  ask(`Forget ${what}?`, note("The voice is erased from the state and its files, and this cannot be undone."),
    button("Keep", () => byId("dialog").close()), button("Forget for good", () => source.act("forget", request, next), { className: "danger" }));
}

function speakerTable(speakers) {
  const { values, box, all } = selection(), hasTruth = speakers.some(who => who.truth);
  const compare = () => values().length === 2 ? location.hash = address("compare", { first: values()[0], second: values()[1] })
    : say("Select two speakers to compare.", true);
  return [
    source.act && tools(all, button("Compare selected", compare), button("Merge selected", () => source.act("merge", { speakers: values() }))),
    table(["speaker", "clips", "talk time", hasTruth ? "mostly" : "last heard", "typical clip"], speakers.map(who => [
      [box(who.speaker, who.called), " ", ...speakerLink(who), who.suggestion && ` (perhaps ${who.suggestion})`], who.segments, duration(who.seconds),
      hasTruth ? who.truth ?? "" : moment(who.last), playButton(who.example, "Hear")])),
  ];
}

function clipTable(clips, { emptied = null, list = [] } = {}) {
  const { values, box, all } = selection();
  const next = () => values().length === clips.length ? emptied : null;
  const chosen = then => values().length ? then() : say("Select a clip first.", true);
  const notes = clip => [clip.confirmed && "confirmed", clip.copy && "copy", clip.secondVoice >= 0.5 && "two voices",
    clip.talkgroup && `talkgroup ${clip.talkgroup}`, clip.unit && `unit ${clip.unit}`].filter(Boolean).join(", ");
  const place = clip => clip.isTurn ? link(stretch(clip), "recording", { key: clip.recording, at: clip.start }) : stretch(clip);
  return [
    source.act && tools(all,
      field("Name or number; empty for a new speaker", "Move selected", text => chosen(() => source.act("move", { keys: values(), text }, next())), "", "names"),
      button("Confirm selected", () => chosen(() => source.act("confirm", { keys: values() }))),
      button("Forget selected", () => chosen(() => forget(counted(values().length, "clip"), { keys: values() }, next())), { className: "danger" })),
    table(["clip", "speaker", "confidence", "time", "recorded", "notes"], clips.map(clip => [
      [box(clip.key, clip.title), " ", playButton(clip, clip.title, () => list)], speakerLink(clip), clip.confidence?.toFixed(2) ?? "", place(clip), moment(clip), notes(clip)])),
  ];
}

const EXPORTS = {
  "speakers.csv": "one row for each clip, for a spreadsheet",
  "talk-times.csv": "each speaker's talk time in each recording",
  "speakers.rttm": "who spoke when, for other speech tools",
  "transcripts.zip": "the words, with their speakers",
  "report.html": "this page with its audio, to send to someone; a zip file if the recordings are long",
};

// Clips that have come since the page showed these are left out.
function exports(parameters) {
  const query = new URLSearchParams({ ...parameters, upto: page.overview.seen.segment });
  return element("ul", {}, ...Object.entries(EXPORTS).map(([name, use]) => element("li", {}, element("a", { href: `export/${name}?${query}` }, name), `: ${use}`)));
}

function filters(parameters) {
  const kinds = { speaker: "text", talkgroup: "text", unit: "text", from: "datetime-local", until: "datetime-local" };
  const inputs = Object.entries(kinds).map(([name, type]) => element("input", { name, type, value: parameters[name] ?? "" }));
  inputs[0].setAttribute("list", "names");
  const onsubmit = event => {
    event.preventDefault();
    location.hash = address("search", [["query", parameters.query], ...inputs.map(({ name, value }) => [name, value])].filter(([, value]) => value));
  };
  return element("form", { className: "tools filters", onsubmit },
    ...inputs.map(input => element("label", {}, `${input.name[0].toUpperCase()}${input.name.slice(1)} `, input)),
    element("button", {}, "Filter"), element("span", {}, `Times are in ${page.overview.zone}.`));
}

function figures({ speakers, clips, skipped, purity }) {
  const named = (count, noun) => [count.toLocaleString("en"), `${noun}${count === 1 ? "" : "s"}`];
  const pairs = [named(speakers, "speaker"), named(clips, "clip"), ...skipped ? [[skipped, "skipped"]] : [], ...purity ? [
    named(purity.num_speakers, "true speaker"), [purity.k.toFixed(3), "K"], [purity.acp.toFixed(3), "cluster purity"], [purity.asp.toFixed(3), "speaker purity"]] : []];
  return element("div", { id: "figures" }, ...pairs.map(([value, name]) => element("div", {}, element("b", {}, value), name)));
}

const skippedTable = found => table(["file", "reason"], found.skipped);

views.speakers = async parameters => {
  const found = await source.get("speakers", parameters);
  return [heading("Speakers"), figures(page.overview),
    chooser("Order", [["name", "named first"], ["talk", "most talk time"], ["last", "last heard"]], "speakers", parameters, "order"),
    ...speakerTable(found.speakers), pager(found, "speakers", parameters)];
};

views.speaker = async parameters => {
  const search = { speaker: `speaker ${parameters.speaker}` };
  const found = await source.get("clips", { ...parameters, ...search }), who = found.speaker, speakers = [who.speaker];
  const compare = second => location.hash = address("compare", { first: who.speaker, second });
  return [
    heading(who.name ? `${who.name} (speaker ${who.speaker})` : who.called),
    note(`${counted(who.segments, "clip")}, ${duration(who.seconds)}`, who.last.heard !== null && `; first heard ${moment(who.first)}, last heard ${moment(who.last)}`),
    source.act ? tools(field("Name", "Save name", text => source.act("name", { speakers, text }), who.name ?? ""),
      who.segments > 1 && button("Is this two people?", () => compare(who.speaker)),
      button("Forget this speaker", () => forget(`the ${counted(who.segments, "clip")} of ${who.called}`, { speakers }, "#speakers"), { className: "danger" }),
      link("Export", "search", search))
      : who.nearest && tools(button("Hear it beside the most alike", () => compare(who.nearest))),
    chooser("Order", [["time", "time of recording"], ["doubt", "most doubtful first"]], "speaker", parameters, "order"),
    ...clipTable(found.clips, { emptied: found.pages > 1 ? null : "#speakers" }), pager(found, "speaker", parameters)];
};

views.search = async parameters => {
  const parts = [heading("Search"), filters(parameters)], part = text => element("h3", {}, text);
  try {
    const [named, found, skipped] = await Promise.all([source.get("speakers", { ...parameters, page: parameters.speakersPage ?? 1 }),
      source.get("clips", parameters), parameters.query ? source.get("skipped", { query: parameters.query }) : { total: 0 }]);
    if (!found.total && !skipped.total) parts.push(note("Nothing matches."));
    if (found.total) {
      parts.push(part(`${counted(found.total, "clip")} found`), ...clipTable(found.clips), pager(found, "search", parameters),
        part(`Their ${counted(named.total, "speaker")}`), ...speakerTable(named.speakers), pager(named, "search", parameters, "speakersPage"));
    }
    if (found.total && source.act) parts.push(part("Export these clips"), exports(parameters));
    if (skipped.total) parts.push(part(`${counted(skipped.total, "skipped file")} found`), skippedTable(skipped));
  } catch (error) {
    parts.push(element("p", { className: "failed" }, error.message));
  }
  return parts;
};

views.skipped = async parameters => {
  const found = await source.get("skipped", parameters);
  return [heading(`${counted(found.total, "file")} with no speaker`), skippedTable(found), pager(found, "skipped", parameters)];
};

const LISTED_CALLS = 100;

views.day = async parameters => {
  const found = await source.get("day", parameters), { clips } = found, listed = element("div", {});
  if (!clips.length) return [heading("Days"), note("No clip has a time of recording.")];
  parameters = { by: "speaker", ...parameters, date: found.date };
  const startOf = clip => ((clip.heard + clip.offset) % 86400 + 86400) % 86400;
  const timeline = new Timeline(clips, {
    first: clips.reduce((least, clip) => Math.min(least, startOf(clip)), Infinity),
    last: clips.reduce((most, clip) => Math.max(most, startOf(clip) + lengthOf(clip)), 0),
    startOf,
    labelOf: parameters.by === "talkgroup" ? clip => clip.talkgroup ? `Talkgroup ${clip.talkgroup}` : "No talkgroup" : rowLabel,
    playhead: () => listening.list === clips && listening.clip ? startOf(listening.clip) + player.currentTime - listening.from : null,
    onPick: clip => playClip(clip, clips),
  });
  let first = -1;
  function list(place) {
    first = Math.floor(place / LISTED_CALLS) * LISTED_CALLS;
    const to = (text, other) => other >= 0 && other < clips.length && button(text, () => list(other));
    listed.replaceChildren(...[...clipTable(clips.slice(first, first + LISTED_CALLS), { list: clips }),
      tools(to("Earlier", first - LISTED_CALLS), to("Later", first + LISTED_CALLS))].filter(Boolean));
  }
  list(0);
  let followed = null;
  const step = by => listening.list === clips && listening.clip ? stepThroughList(by) : playClip(clips[0], clips);
  return Object.assign([
    heading(`${found.date}, ${[...new Set(clips.map(clip => zoneName(clip.offset)))].join(" and ")}`),
    tools(button("Play the day", () => playClip(clips[0], clips)), chooser("Day", found.days.map(([date, count]) => [date, `${date} (${count})`]), "day", parameters, "date"),
      chooser("Rows", [["speaker", "by speaker"], ["talkgroup", "by talkgroup"]], "day", parameters, "by"),
      link("Filter or export", "search", { from: `${found.date}T00:00`, until: found.next })),
    ...timeline.parts, timeline.pointed, listed, pager(found, "day", parameters),
  ], {
    keys: { "J": ["Next call", () => step(1)], "K": ["Previous call", () => step(-1)] },
    follow() {
      timeline.follow();
      if (followed === listening.clip) return;
      const place = clips.indexOf(followed = listening.clip);
      if (place >= 0 && (place < first || place >= first + LISTED_CALLS)) list(place);
    },
  });
};

// An analysis that is behind is shown at once. The view is drawn again when the new one is ready, unless it is in use.
function catchingUp(found, view) {
  if (found.current) return null;
  const { turn } = page, notice = note("Working out the latest changes\u2026");
  const check = async () => {
    if (turn !== page.turn) return;
    if (!(await source.get(view)).current) return setTimeout(check, 1500);
    if (turn !== page.turn) return;
    const isBusy = listening.clip || document.querySelector("main :checked") || document.activeElement.closest("main *");
    isBusy ? notice.replaceChildren(button("Show the latest", () => draw())) : draw({ keepFocus: true });
  };
  setTimeout(check, 300);
  return notice;
}

views.map = async () => {
  const found = await source.get("map");
  return [heading("Map of voices"), catchingUp(found, "map"), note("Clips that sound alike lie close together. Click one to hear it."), ...new VoiceMap(found.clips).parts];
};

views.export = () => [heading("Export"), note("These hold all the clips. To export some of them, search first."), exports({})];
