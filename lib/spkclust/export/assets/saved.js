// Where the page is a report: it answers from the data in it, as the server would, and cannot correct.

const data = JSON.parse(byId("data").textContent);
const PAGE = 50, DAY_PAGE = 5000;
const savedSpeakers = new Map(data.speakers.map(who => [who.speaker, who]));
const savedClips = data.clips.map(row => {
  const clip = {};
  data.columns.forEach((name, column) => clip[name] = row[column]);
  const { name, called } = savedSpeakers.get(clip.speaker);
  return Object.assign(clip, { name, called, key: String(clip.id) });
});
const savedRecordings = new Map(data.recordings.map(own => [own.key, own]));
const savedWords = new Map();
for (const run of data.recordings.flatMap(own => own.runs)) savedWords.set(run.turn, (savedWords.get(run.turn) ?? "") + run.words.map(([text]) => text).join(""));

function paged(items, asked, name, size = PAGE) {
  const pages = Math.max(1, Math.ceil(items.length / size)), number = Math.min(Math.max(Number(asked) || 1, 1), pages);
  return { page: number, pages, total: items.length, [name]: items.slice((number - 1) * size, number * size) };
}

function savedSearch({ query, speaker, talkgroup, unit, from, until }) {
  const sought = folded(query), isSpeaker = (clip, text) => [clip.speaker, `speaker ${clip.speaker}`, clip.name, `name ${clip.name}`].map(folded).includes(folded(text));
  const tests = [
    query && (clip => [clip.title, clip.file, clip.name, savedWords.get(clip.id)].some(text => folded(text).includes(sought)) || isSpeaker(clip, query)),
    speaker && (clip => isSpeaker(clip, speaker)),
    talkgroup && (clip => String(clip.talkgroup) === talkgroup),
    unit && (clip => String(clip.unit) === unit),
    from && (clip => clip.heard !== null && wallClock(clip) >= from),
    until && (clip => clip.heard !== null && wallClock(clip) < until),
  ].filter(Boolean);
  return savedClips.filter(clip => tests.every(test => test(clip)));
}

const bySureness = clips => clips.toSorted((a, b) => a.rank - b.rank);

function savedSpeaker(clips) {
  const seconds = clips.reduce((sum, clip) => sum + Math.max(0, clip.end - clip.start), 0), byTime = clips.toSorted((a, b) => a.heard - b.heard);
  return { ...savedSpeakers.get(clips[0].speaker), segments: clips.length, seconds, first: byTime[0], last: byTime.at(-1), example: bySureness(clips)[0] };
}

const savedViews = {
  overview: () => ({ ...data.overview, clips: savedClips.length, speakers: savedSpeakers.size, skipped: data.skipped.length }),
  names: () => ({ names: data.speakers.filter(who => who.name) }),
  speakers(parameters) {
    const orders = { talk: (a, b) => b.seconds - a.seconds, last: (a, b) => b.last.heard - a.last.heard };
    const order = orders[parameters.order] ?? ((a, b) => !a.name - !b.name || (a.name ?? "").localeCompare(b.name ?? "") || orders.talk(a, b));
    return paged([...Map.groupBy(savedSearch(parameters), clip => clip.speaker).values()].map(savedSpeaker).sort(order), parameters.page, "speakers");
  },
  clips(parameters) {
    const clips = savedSearch(parameters);
    return { ...paged(parameters.order === "doubt" ? bySureness(clips).reverse() : clips, parameters.page, "clips"), speaker: clips.length && savedSpeaker(clips) };
  },
  recordings: parameters => paged(data.recordings, parameters.page, "recordings"),
  recording({ key }) {
    const found = savedRecordings.get(key);
    if (!found) throw new Error("This page has no such recording.");
    return { ...found, turns: savedClips.filter(clip => clip.recording === key) };
  },
  day(parameters) {
    const days = Map.groupBy(savedClips.filter(clip => clip.heard !== null).sort((a, b) => a.heard - b.heard), clip => wallClock(clip).slice(0, 10));
    const date = days.has(parameters.date) ? parameters.date : [...days.keys()].at(-1);
    const next = date && new Date(Date.parse(date) + 864e5).toISOString().slice(0, 16);
    return { date, next, days: [...days].map(([day, own]) => [day, own.length]), ...paged(days.get(date) ?? [], parameters.page, "clips", DAY_PAGE) };
  },
  skipped: ({ query, page: number }) => paged(data.skipped.filter(([name]) => folded(name).includes(folded(query))), number, "skipped"),
  map: () => ({ clips: savedClips, current: true }),
  sides: ({ first, second }) => ({
    question: { kind: "same" },
    sides: [first, second].map(number => savedSearch({ speaker: `speaker ${number}` })).map(own => ({ speaker: own[0], size: own.length, clips: bySureness(own).slice(0, 6) })),
  }),
};

const source = {
  about: "A speaker here is an estimate, not an identification. This page holds voices, which are personal data. To name or correct "
    + "speakers, run spkclust review on the result folder or state that it came from.",
  get: async (view, parameters = {}) => savedViews[view](parameters),
  audioOf(clip) {
    const whole = clip.isTurn && savedRecordings.get(clip.recording).audio, url = data.audio[clip.id];
    if (whole) return { url: whole, from: clip.start, until: clip.end };
    return url && { url, remark: lengthOf(clip) > data.mostSeconds ? `(only its first ${duration(data.mostSeconds)} is in the page)` : "" };
  },
  whyNot: clip => clip.isTurn ? "This recording's audio is not beside the page." : "This clip's sound is not in the page. Whoever has the audio can hear every clip with spkclust review.",
};
