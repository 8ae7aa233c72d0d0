"use strict";
const data = JSON.parse(byId("data").textContent);
const PAGE = 100, FIRST_SPEAKERS = 20;
let chosen = null;

const clips = data.clips.map(([key, speaker, recording, start, end, confidence, heard, x, y, words], number) =>
  ({ key, speaker, recording, file: data.recordings[recording][1], start, end, confidence, heard, x, y, words, number }));
const nameOf = speaker => data.speakers[speaker].name ?? data.speakers[speaker].label;
const titleOf = speaker => data.speakers[speaker].name ? `${data.speakers[speaker].label}: ${nameOf(speaker)}` : nameOf(speaker);
const describe = clip => [`${clip.key}: speaker ${nameOf(clip.speaker)}`,
  clip.confidence === null ? "" : `, confidence ${clip.confidence.toFixed(2)}`, `, at ${stretch(clip)}, in ${clip.file}. ${clip.words}`];

const sourceOf = clip => data.audio[clip.number];
listening.whyNot = () => "This clip's sound is not in the page. Whoever has the audio can hear every clip with spkclust review.";
listening.remark = clip => lengthOf(clip) > data.mostSeconds ? `Only its first ${duration(data.mostSeconds)} is in the page.` : "";

function example(number) {
  const clip = clips[number], doubt = clip.confidence !== null && clip.confidence < 0.9 ? `${clip.confidence.toFixed(2)} ` : "";
  return playButton(clip, sourceOf(clip), `${doubt}${clip.key}`);
}

// Fills a table's body with the first of its items, and a button for more.
function fillRows(body, items, rowOf, count = PAGE) {
  const more = button(`Show more of ${items.length.toLocaleString("en")}`, () => fillRows(body, items, rowOf, count + 5 * PAGE));
  body.replaceChildren(...items.slice(0, count).map(rowOf));
  if (items.length > count) body.append(element("tr", {}, element("td", { colSpan: 9 }, more)));
}

function clipTable(listed) {
  const hasWords = listed.some(clip => clip.words), headings = ["clip", "speaker", "confidence", "time", hasWords ? "words" : "recorded"];
  const made = table(headings, []);
  fillRows(made.tBodies[0], listed, clip => tableRow(headings, [playButton(clip, sourceOf(clip), clip.key), [swatch(clip.speaker), nameOf(clip.speaker)],
    clip.confidence?.toFixed(2) ?? "", stretch(clip), hasWords ? clip.words : clip.heard ? moment(clip.heard) : data.recordings[clip.recording][0]]));
  return made;
}

// A speaker beside any other, at first its nearest, and then all its clips.
function details(number) {
  const { nearest } = data.speakers[number], examples = speaker => data.speakers[speaker].examples.map(example);
  const others = [...data.speakers.keys()].filter(other => other !== number);
  const select = element("select", { ariaLabel: "Compare with" },
    ...others.map(other => new Option(`${titleOf(other)}${other === nearest ? " (the most alike)" : ""}`, other, false, other === nearest)));
  const theirs = element("div", {}, ...others.length ? examples(nearest) : []);
  select.onchange = () => theirs.replaceChildren(...examples(select.value));
  const sides = element("div", { className: "columns" },
    element("section", { className: "side" }, element("h3", {}, `Speaker ${titleOf(number)}`), ...examples(number)),
    others.length > 0 && element("section", { className: "side" }, element("h3", {}, "Beside speaker ", select), theirs));
  return element("tr", { className: "opened" }, element("td", { colSpan: headings.length }, sides,
    element("h3", {}, "Its clips, in order of time"), clipTable(clips.filter(clip => clip.speaker === number))));
}

function choose(speaker, row = null) {
  stop();
  chosen = speaker;
  document.querySelector(".opened")?.remove();
  document.querySelectorAll(".speaker").forEach(item => item.ariaExpanded = item.closest("tr") === row);
  row?.after(details(speaker));
  for (const { plot } of [map, timeline]) Object.assign(plot, { chosen }).draw();
}

const headings = ["speaker", "talk time", "clips", ...(data.purity ? ["mostly"] : []), "typical", "most doubtful"];

function speakerRow(number) {
  const speaker = data.speakers[number];
  const name = element("button", { className: "speaker", ariaExpanded: false, title: "Compare it with another, and show all its clips" }, swatch(number), titleOf(number));
  name.onclick = () => name.ariaExpanded === "true" ? choose(null) : choose(number, name.closest("tr"));
  const truth = speaker.truth.map(([who, share]) => `${who} (${Math.round(100 * share)}%)`);
  return tableRow(headings, [name, duration(speaker.seconds), speaker.size, ...(data.purity ? [truth] : []),
    speaker.typical.map(example), speaker.doubtful.map(example)]);
}

// A clip that is called what was typed comes before a speaker with that number, and both before looser matches.
function search(sought) {
  const has = text => folded(text).includes(sought), is = text => folded(text) === sought;
  const base = text => text.split("/").pop();
  const exact = clips.filter(clip => [clip.key, base(clip.key), base(clip.file), base(clip.file).replace(/\.\w+$/, "")].some(is));
  const named = [...data.speakers.keys()].filter(number => [data.speakers[number].label, `speaker ${data.speakers[number].label}`].some(is) || has(data.speakers[number].name));
  const skipped = data.skipped.filter(([key]) => has(key));
  if (exact.length) return [[...new Set(exact.map(clip => clip.speaker))], exact, skipped];
  if (named.length && /^\d+$/.test(sought)) return [named, [], skipped];
  const listed = clips.filter(clip => has(clip.key) || has(clip.file) || has(clip.words));
  return [[...new Set([...named, ...listed.map(clip => clip.speaker)])], listed, skipped];
}

function showSpeakers() {
  const typed = byId("filter").value.trim();
  const [numbers, listed, skipped] = typed ? search(folded(typed)) : [[...data.speakers.keys()], [], []];
  const found = [numbers.length && `${listed.length ? `${counted(listed.length, "clip")} of ` : ""}${counted(numbers.length, "speaker")}`,
    skipped.length && counted(skipped.length, "skipped file")].filter(Boolean);
  choose(null);
  byId("found").textContent = !typed ? "" : found.length ? `Found ${found.join(", and ")}.` : `Nothing matches \u201C${typed}\u201D.`;
  fillRows(byId("speakers"), numbers, speakerRow, FIRST_SPEAKERS);
  byId("matches").replaceChildren(...listed.length ? [element("h2", {}, "Matching clips"), clipTable(listed)] : [],
    ...skipped.length ? [element("h2", {}, "Matching files that were skipped"), table(["clip", "reason"], skipped.slice(0, PAGE))] : []);
}

const plotEvents = { describe, onPick: (clip, beside) => clip ? play(clip, sourceOf(clip), beside) : stop() };
const map = plotPanel("map", "Map of voices", plotEvents), timeline = timelinePanel(plotEvents);

function showTimeline() {
  const recording = Number(byId("recording").value);
  const own = recording < 0 ? clips : clips.filter(clip => clip.recording === recording).sort((a, b) => a.start - b.start);
  timeline.show(own, nameOf, recording >= 0);
  byId("turns").replaceChildren(...recording < 0 ? [] : [element("h3", {}, "Its turns, in order"), clipTable(own)]);
}

// Where most recordings have several turns, the first is shown. A long list is filled only when it is wanted.
function offerRecordings() {
  const select = byId("recording"), hasTurns = clips.length >= 2 * data.recordings.length || clips.some(clip => clip.words);
  const fill = () => select.length === 1 && data.recordings.forEach(([name], number) => select.append(new Option(name, number)));
  select.append(new Option("all recordings, end to end", -1));
  select.onfocus = select.onpointerdown = fill;
  if (hasTurns || data.recordings.length < 1000) fill();
  if (hasTurns) select.value = 0;
}

function showFigures() {
  const named = (count, noun, rest = "") => [count, `${noun}${count === 1 ? "" : "s"}${rest}`];
  const pairs = [named(data.speakers.length, "speaker", " found"), named(clips.length, "clip"),
    [duration(data.speakers.reduce((sum, speaker) => sum + speaker.seconds, 0)), "of audio"]];
  if (data.skipped.length) pairs.push([data.skipped.length, "skipped"]);
  if (data.purity) {
    const { num_speakers, k, acp, asp } = data.purity;
    pairs.push(named(num_speakers, "true speaker"), [k.toFixed(3), "K"], [acp.toFixed(3), "cluster purity"], [asp.toFixed(3), "speaker purity"]);
  }
  figures(pairs);
  byId("terms").append(glossary({ ...TERMS, ...data.purity && {
    "Cluster purity": "How far each group holds only one true speaker, from 0 to 1.",
    "Speaker purity": "How far each true speaker is in only one group, from 0 to 1.",
    "K": "Their geometric mean. It is 1 when groups and true speakers match.",
    "Mostly": "A group's most frequent true speaker, and that speaker's share of it.",
  } }));
}

byId("headings").append(headingRow(headings));
byId("skipped").hidden = !data.skipped.length;
byId("skipped").firstChild.append(`${counted(data.skipped.length, "clip")} ${data.skipped.length === 1 ? "was" : "were"} skipped`);
byId("skipped").append(table(["clip", "reason"], data.skipped.slice(0, 5000)));
byId("filter").oninput = showSpeakers;
byId("recording").onchange = () => { stop(); showTimeline(); };
byId("timelines").append(timeline);
byId("maps").append(map);
showFigures();
offerRecordings();
map.plot.show(clips, mapLayout(clips));
showTimeline();
showSpeakers();
