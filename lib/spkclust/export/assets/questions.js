// Hearing two groups of clips side by side, and the queue of such questions.

const questionAddress = ({ first, second, clip }) => address("compare", { first: first.speaker, second: second.speaker, clip: clip?.id ?? 0, queued: 1 });

function progress({ left }) {
  const done = Number(sessionStorage.answered ?? 0);
  return [note(`${done} answered, ${left} left.`), element("progress", { max: done + left || 1, value: left ? done : done || 1, ariaLabel: "Questions answered" })];
}

function questionRow(question) {
  const { kind, probability, first, second, clip } = question;
  const what = kind === "same" ? [...speakerLink(first), " and ", ...speakerLink(second), " may be one person"]
    : kind === "mixed" ? [...speakerLink(first), " may be two people"]
      : [playButton(clip), first.speaker === second.speaker ? " may not be " : " may be ", ...speakerLink(second)];
  return [what, percent(probability), element("a", { href: questionAddress(question) }, "Listen and answer")];
}

views.queue = async parameters => {
  const found = await source.get("queue");
  if (parameters.next && found.left) {
    history.replaceState(null, "", questionAddress(found.questions[0]));
    return views.compare(currentView()[1]);
  }
  return [heading("To check"), catchingUp(found, "queue"), ...progress(found),
    found.left ? table(["question", "chance", "answer"], found.questions.map(questionRow)) : found.current && note("That is all: nothing more needs checking.")];
};

views.compare = async parameters => {
  const [{ question, sides }, queue] = await Promise.all([source.get("sides", parameters), parameters.queued && source.get("queue")]);
  const titles = { mixed: ["The larger half", "The smaller half"], clip: ["This clip"] }[question.kind] ?? [];
  const sections = sides.map(({ speaker, size, clips }, place) => element("section", { className: "side" },
    element("h3", {}, ...titles[place] ? [titles[place]] : speakerLink(speaker), `, ${counted(size, "clip")}`), ...clips.map(clip => playButton(clip))));
  const played = [0, 0], playNext = place => playClip(sides[place].clips[played[place]++ % sides[place].clips.length]);
  const answer = action => () => source.act(action, question, queue ? "#queue?next=1" : "#speakers",
    () => queue && (sessionStorage.answered = Number(sessionStorage.answered ?? 0) + 1));
  const answers = { S: ["Same", answer("same")], D: ["Different", answer("different")], N: ["Not sure", answer("unsure")] };
  return Object.assign([
    heading(question.kind === "mixed" ? `Is ${sides[0].speaker.called} one person?` : "Are these the same person?"), ...queue ? progress(queue) : [],
    note("1 and 2 play the next clip of a side.", source.act && " The answer is kept with the clips that you played, or else the first of each side."),
    element("div", { className: "columns" }, ...sections),
    source.act && element("div", { className: "tools answers" }, ...Object.entries(answers).map(([key, [text, onclick]]) => button(`${text} (${key})`, onclick))),
  ], { keys: { 1: ["Play the first side", () => playNext(0)], 2: ["Play the second side", () => playNext(1)], ...source.act && answers } });
};
