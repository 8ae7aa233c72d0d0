"use strict";
const data = JSON.parse(byId("data").textContent);
const PAGE = 100;
let chosen = null, shown = PAGE;

const clips = data.clips.map(([key, speaker, recording, start, end, confidence, heard, x, y], number) =>
  ({ key, speaker, recording, file: data.recordings[recording][1], start, end, confidence, heard, x, y, number }));
const nameOf = speaker => data.speakers[speaker].name ?? data.speakers[speaker].label;
const describe = clip => `${clip.key}: speaker ${nameOf(clip.speaker)}` +
  (clip.confidence === null ? "" : `, confidence ${clip.confidence.toFixed(2)}`) + `, ${stretch(clip)} of ${clip.file}`;

const sourceOf = clip => data.audio[clip.number];
listening.onFailure = clip => byId("pointed").textContent =
  `The sound of ${clip.key} is not in this page. Whoever has the audio can hear every clip with spkclust review.`;

function example(number) {
  const clip = clips[number], doubt = clip.confidence !== null && clip.confidence < 0.9 ? `${clip.confidence.toFixed(2)} ` : "";
  return playButton(clip, sourceOf(clip), `${doubt}${clip.key}`);
}

const headings = ["speaker", "clips", "talk time", ...(data.purity ? ["mostly"] : []), "typical", "most doubtful"];

function speakerRow(number) {
  const speaker = data.speakers[number];
  const name = element("button", { ariaPressed: number === chosen, title: "Show all its clips", onclick: () => choose(number === chosen ? null : number) },
    swatch(number), speaker.name ? `${speaker.label}: ${speaker.name}` : speaker.label);
  const truth = speaker.truth.map(([who, share]) => `${who} (${Math.round(100 * share)}%)`);
  return tableRow(headings, [name, speaker.size, clock(speaker.seconds), ...(data.purity ? [truth] : []),
    speaker.typical.map(example), speaker.doubtful.map(example)]);
}

function clipList(title, listed) {
  const rows = listed.slice(0, shown).map(clip => [playButton(clip, sourceOf(clip), clip.key), nameOf(clip.speaker),
    clip.confidence?.toFixed(2) ?? "", stretch(clip), clip.heard ? moment(clip.heard) : data.recordings[clip.recording][0]]);
  return listed.length ? [element("h2", {}, title), table(["clip", "speaker", "confidence", "time", "recorded"], rows)] : [];
}

// A clip that is called what was typed comes before a speaker with that number, and both before looser matches.
function search(sought) {
  const has = text => text?.toLowerCase().includes(sought), is = text => text?.toLowerCase() === sought;
  const base = text => text.split("/").pop();
  const exact = clips.filter(clip => [clip.key, base(clip.key), base(clip.file), base(clip.file).replace(/\.\w+$/, "")].some(is));
  const named = [...data.speakers.keys()].filter(number => is(data.speakers[number].label) || has(data.speakers[number].name));
  if (exact.length) return [[...new Set(exact.map(clip => clip.speaker))], exact];
  if (named.length && /^\d+$/.test(sought)) return [named, []];
  const listed = clips.filter(clip => has(clip.key) || has(clip.file));
  return [[...new Set([...named, ...listed.map(clip => clip.speaker)])], listed];
}

function showSpeakers() {
  const typed = byId("filter").value.trim();
  const [numbers, listed] = chosen !== null ? [[chosen], clips.filter(clip => clip.speaker === chosen)]
    : typed ? search(typed.toLowerCase()) : [[...data.speakers.keys()], []];
  byId("found").textContent = chosen !== null || !typed ? "" : !numbers.length ? `Nothing matches \u201C${typed}\u201D.`
    : `Found ${listed.length ? `${counted(listed.length, "clip")} of ` : ""}${counted(numbers.length, "speaker")}.`;
  byId("speakers").replaceChildren(...numbers.slice(0, shown).map(speakerRow));
  byId("clips").replaceChildren(...clipList(chosen === null ? "Matching clips" : `Clips of speaker ${nameOf(chosen)}, in order of time`, listed));
  byId("more").hidden = Math.max(numbers.length, listed.length) <= shown;
  byId("everyone").hidden = chosen === null;
}

function choose(speaker) {
  const hadFocus = byId("speakers").contains(document.activeElement);
  stop();
  [chosen, shown] = [speaker, PAGE];
  for (const plot of Object.values(plots)) Object.assign(plot, { chosen }).draw();
  showSpeakers();
  if (hadFocus) byId("speakers").querySelector("button")?.focus();
}

const plotEvents = {
  onPoint: clip => byId("pointed").textContent = describe(clip),
  onPick(clip) {
    choose(clip?.speaker ?? null);
    if (!clip) return;
    plotEvents.onPoint(clip);
    play(clip, sourceOf(clip));
  },
};
const plots = { map: new Plot(byId("map"), plotEvents), timeline: new Plot(byId("timeline"), plotEvents) };

function showTimeline() {
  const recording = Number(byId("recording").value);
  const own = recording < 0 ? clips : clips.filter(clip => clip.recording === recording);
  plots.timeline.show(own, timelineLayout(own, nameOf, recording >= 0));
}

// Recordings in which several speakers talk get a timeline of their own, and the first is shown.
function offerRecordings() {
  const speakers = data.recordings.map(() => new Set());
  clips.forEach(clip => speakers[clip.recording].add(clip.speaker));
  const long = [...speakers.keys()].filter(number => speakers[number].size > 1).slice(0, 2000);
  byId("recording").append(new Option("all recordings, end to end", -1), ...long.map(number => new Option(data.recordings[number][0], number)));
  if (2 * long.length > speakers.length) byId("recording").value = long[0];
}

function showFigures() {
  const named = (count, noun, rest = "") => [count, `${noun}${count === 1 ? "" : "s"}${rest}`];
  const pairs = [named(data.speakers.length, "speaker", " found"), named(clips.length, "clip"),
    [clock(data.speakers.reduce((sum, speaker) => sum + speaker.seconds, 0)), "of audio"]];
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
byId("filter").oninput = byId("everyone").onclick = () => choose(null);
byId("more").onclick = () => { shown += 5 * PAGE; showSpeakers(); };
byId("recording").onchange = () => { stop(); showTimeline(); };
showFigures();
offerRecordings();
plots.map.show(clips, mapLayout(clips));
showTimeline();
showSpeakers();
