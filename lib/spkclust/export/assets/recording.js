// One recording: its transcript, which follows the player, and its timeline.

// The last of these, in order of their starts, that has started.
function lastStarted(items, seconds) {
  let low = -1, high = items.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    items[middle].start <= seconds + 0.002 ? low = middle : high = middle;
  }
  return low;
}

class RecordingView {
  // A run is {turn, start, words}: what is said in one turn before anyone else's next word. A word is [text, start, end].
  constructor(found) {
    Object.assign(this, { found, words: [], chosen: null, matches: [], anchor: null, word: null, run: null, isFollowing: true });
    const turns = new Map(found.turns.map(turn => [turn.id, turn]));
    this.runs = found.runs.map(run => this.addRun({ ...run, turn: turns.get(run.turn) }));
    this.timed = this.words.toSorted((a, b) => a.start - b.start);
    this.timedRuns = this.runs.toSorted((a, b) => a.start - b.start);
    this.transcript = element("div", { id: "transcript" });
    for (const run of this.runs) this.transcript.append(run.node);
    this.transcript.onclick = ({ target }) => target.word && getSelection().isCollapsed && this.playFrom(target.word.start);
    this.timeline = new Timeline(found.turns, {
      first: 0, last: found.length, startOf: turn => turn.start, labelOf: rowLabel, playhead: () => player.currentTime,
      onPick: turn => this.playFrom(turn.start), onSeek: seconds => this.seek(seconds),
      onChoose: source.act && ((start, end) => this.choose(start, end)),
    });
    this.giving = button("", () => this.give(), { hidden: true });
    this.tally = element("span", { role: "status" });
    this.finder = element("input", { type: "search", placeholder: "Find words", ariaLabel: "Find words", oninput: () => this.find() });
    this.finder.addEventListener("keydown", event => event.key === "Enter" && this.nextMatch(event.shiftKey ? -1 : 1));
  }

  addRun(run) {
    const { turn } = run, text = element("p", {});
    let before = run.start;
    for (const [said, start, end] of run.words) {
      const word = { text: said, start: before = start ?? before, end: end ?? before, run, place: this.words.length };
      text.append(word.node = element("span", { textContent: said, word }));
      this.words.push(word);
    }
    if (!run.words.length) text.append(element("i", {}, duration(lengthOf(turn))));
    const who = element("div", { className: "who" }, button(clock(run.start), () => this.playFrom(run.start), { title: "Play from here" }));
    if (turn) {
      const name = source.act ? button("", () => this.rename(turn), { title: "Rename this speaker" }) : element("b", {});
      name.append(badge(turn.speaker), turn.called);
      who.append(name);
      if (source.act) who.append(button("Give to\u2026", () => this.give(turn)));
      if (isDoubtful(turn)) who.append(element("span", { className: "doubt" }, `doubtful, ${turn.confidence.toFixed(2)}`));
    }
    return Object.assign(run, { node: element("div", { className: "turn" }, who, text) });
  }

  seek(seconds) {
    this.isFollowing = true;
    player.currentTime = seconds;
    this.follow();
  }

  playFrom(seconds) {
    this.seek(seconds);
    const whyNot = this.found.audio ? "This recording's audio cannot be played: its file has gone." : "This page has no audio of this recording.";
    this.found.audio ? start(whyNot) : say(whyNot, true);
  }

  follow() {
    const now = player.currentTime, latest = this.timedRuns[lastStarted(this.timedRuns, now)], said = this.timed[lastStarted(this.timed, now)];
    const word = said && (!latest || said.start >= latest.start) ? said : null, run = word?.run ?? latest;
    this.timeline.follow();
    if (word === this.word && run === this.run) return;
    for (const old of [this.word, this.run]) old?.node.classList.remove("now");
    for (const present of [word, run]) present?.node.classList.add("now");
    Object.assign(this, { word, run });
    if (!player.paused && run?.turn) listening.heard.add(run.turn.key);
    if (this.isFollowing && now > 0) (word ?? run)?.node.scrollIntoView({ block: "nearest" });
  }

  stepRun(step, isWanted = () => true, none = "") {
    const place = this.timedRuns.indexOf(this.run);
    const rest = step > 0 ? this.timedRuns.slice(place + 1) : this.timedRuns.slice(0, Math.max(0, place)).reverse();
    const next = rest.find(run => isWanted(run) && (step < 0 || !this.run || run.start > this.run.start));
    next ? this.seek(next.start) : say(none);
  }

  nextDoubt() {
    this.stepRun(1, run => run.turn && isDoubtful(run.turn), "There is no later doubtful turn.");
  }

  stepWord(step) {
    const place = lastStarted(this.timed, player.currentTime), now = this.timed[place]?.start ?? -1;
    const next = step > 0 ? this.timed[place + 1] : this.timed.slice(0, Math.max(0, place)).findLast(word => word.start < now);
    if (next) this.seek(next.start);
  }

  // A phrase may run over several words.
  find() {
    for (const word of this.matches.flat()) word.node.classList.remove("found");
    const sought = folded(this.finder.value).trim().replace(/\s+/g, " ");
    let text = "";
    const edges = this.words.map(word => ({ start: (text += folded(word.text).replace(/\s+/g, " ")).length }));
    const wordAt = letter => lastStarted(edges, letter) + 1;
    this.matches = [];
    for (let at = sought ? text.indexOf(sought) : -1; at >= 0; at = text.indexOf(sought, at + sought.length)) {
      this.matches.push(this.words.slice(wordAt(at), wordAt(at + sought.length - 1) + 1));
    }
    for (const word of this.matches.flat()) word.node.classList.add("found");
    this.match = -1;
    this.tally.textContent = !sought ? "" : this.matches.length ? `${this.matches.length} found; Enter goes to the next` : "Not found";
  }

  nextMatch(step) {
    if (!this.matches.length) return;
    this.match = (Math.max(this.match + step, -1) + this.matches.length) % this.matches.length;
    this.tally.textContent = `${this.match + 1} of ${this.matches.length}`;
    this.seek(this.matches[this.match][0].start);
    this.matches[this.match][0].node.scrollIntoView({ block: "center" });
  }

  // The stretch that Give then applies to, on the side of one turn. With no times, none.
  choose(start, end, turn = null) {
    for (const word of this.chosen?.words ?? []) word.node.classList.remove("chosen");
    const overlap = other => Math.min(other.end, end) - Math.max(other.start, start);
    this.chosen = start === undefined ? null : { start, end, turn: turn ?? this.found.turns.reduce((a, b) => overlap(b) > overlap(a) ? b : a) };
    if (this.chosen) {
      const isInside = word => word.run.turn?.channel === this.chosen.turn.channel && start <= (word.start + word.end) / 2 && (word.start + word.end) / 2 <= end;
      for (const word of this.chosen.words = this.words.filter(isInside)) word.node.classList.add("chosen");
    }
    Object.assign(this.giving, { hidden: !this.chosen, textContent: this.chosen ? `Give the selected ${duration(end - start)} to\u2026 (G)` : "" });
    this.timeline.chosen = this.chosen && [start, end];
    this.timeline.draw();
  }

  chooseWords(words) {
    if (words.length) this.choose(words.reduce((x, word) => Math.min(x, word.start), Infinity), words.reduce((x, word) => Math.max(x, word.end), 0), words[0].run.turn);
  }

  takeSelection() {
    const selection = getSelection();
    if (selection.isCollapsed || !this.transcript.contains(selection.anchorNode)) return;
    const range = selection.getRangeAt(0);
    const words = this.runs.filter(run => range.intersectsNode(run.node)).flatMap(run => [...run.node.lastChild.children]).filter(node => node.word && range.intersectsNode(node));
    // A selection that only touches a word, or holds only the space before it, does not take it.
    const isTouched = node => (node.contains(range.endContainer) && !node.textContent.slice(0, range.endOffset).trim())
      || (node.contains(range.startContainer) && !node.textContent.slice(range.startOffset).trim());
    this.chooseWords(words.filter(node => !isTouched(node)).map(node => node.word));
  }

  // By keys: from the word at which the first came, to the present one. Where there are no words, by time.
  mark(isStart) {
    const here = this.word ?? { start: player.currentTime, end: player.currentTime, run: this.run };
    if (isStart || !this.anchor) this.anchor = here;
    this.choose(Math.min(this.anchor.start, here.start), Math.max(this.anchor.end, here.end), this.anchor.run?.turn);
  }

  rename(turn = this.run?.turn) {
    if (turn) ask(`The name of ${turn.called}`, field("Name", "Save name", text => source.act("name", { speakers: [turn.speaker], text }), turn.name ?? ""));
  }

  give(turn = null) {
    const chosen = turn ? null : this.chosen;
    if (!(turn ??= chosen?.turn ?? this.run?.turn)) return say("Go to a turn first, or select some words.", true);
    const side = `${this.found.key}${turn.channel ? `#${turn.channel}` : ""}`;
    const key = chosen ? `${side}@${chosen.start.toFixed(3)}-${chosen.end.toFixed(3)}` : turn.key;
    const to = text => source.act("move", { keys: [key], speakers: [turn.speaker], text });
    const others = [...Map.groupBy(this.found.turns, other => other.speaker).values()].map(([other]) => other)
      .sort((a, b) => (a.speaker === turn.speaker) - (b.speaker === turn.speaker));
    ask(chosen ? `Give the selected ${duration(chosen.end - chosen.start)} to` : `Give this turn of ${turn.called} to`,
      element("div", {}, ...others.map(other => button(other.called, () => to(`speaker ${other.speaker}`))), button("A new speaker", () => to("new"))),
      field("Another name or number", "Give", to, "", "names"));
  }

  keys() {
    return {
      "J": ["Next turn", () => this.stepRun(1)],
      "K": ["Previous turn", () => this.stepRun(-1)],
      "D": ["Next doubtful turn", () => this.nextDoubt()],
      ".": ["Next word", () => this.stepWord(1)],
      ",": ["Previous word", () => this.stepWord(-1)],
      "F": ["Find words", () => this.finder.focus()],
      ...source.act && {
        "I": ["Select from this word, or moment", () => this.mark(true)],
        "O": ["Select up to this one", () => this.mark(false)],
        "G": ["Give the selection, or else this turn, to another speaker", () => this.give()],
        "N": ["Name this turn's speaker", () => this.rename()],
        "Escape": ["Select nothing", () => { this.anchor = null; this.choose(); }],
      },
    };
  }
}

views.recording = async parameters => {
  const found = await source.get("recording", parameters), view = new RecordingView(found), former = page.recording;
  const parts = [
    heading(found.title),
    element("div", { className: "top" }, ...view.timeline.parts,
      tools(found.runs.some(run => run.words.length) && view.finder, view.tally, button("Next doubtful turn (D)", () => view.nextDoubt()), view.giving)),
    view.transcript,
  ];
  return Object.assign(parts, {
    keys: view.keys(),
    follow: () => view.follow(),
    open() {
      page.recording = view;
      holdRecording(found.key, found.audio);
      if (former?.found.key === found.key) view.timeline.look(former.timeline.from, former.timeline.span);
      if (parameters.at && former?.at !== parameters.at) view.seek(Number(parameters.at));
      view.at = parameters.at;
      view.follow();
    },
  });
};

views.recordings = async parameters => {
  const found = await source.get("recordings", parameters);
  const rows = found.recordings.map(own => [link(own.title, "recording", { key: own.key }), duration(own.length), own.speakers, own.turns]);
  return [heading("Recordings"), table(["recording", "length", "speakers", "turns"], rows), pager(found, "recordings", parameters)];
};

document.addEventListener("selectionchange", () => source.act && page.recording?.transcript.isConnected && page.recording.takeSelection());
// Someone who scrolls away is left to read there, until they next play or seek.
for (const kind of ["wheel", "touchmove"]) addEventListener(kind, () => page.recording && (page.recording.isFollowing = false), { passive: true });
player.addEventListener("play", () => page.recording && (page.recording.isFollowing = true));
