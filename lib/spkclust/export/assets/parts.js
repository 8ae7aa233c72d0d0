"use strict";
// What the report and the review page share. A clip is {key, speaker, file, start, end, confidence, heard}.

const byId = id => document.getElementById(id);

// Everything from the data reaches the page as text nodes, never as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(child => child !== null && child !== undefined && child !== false));
  return made;
}

const colour = speaker => `hsl(${speaker * 137.508 % 360} 65% ${[48, 60, 40][speaker % 3]}%)`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const two = number => String(number).padStart(2, "0");
// h:mm:ss
const clock = seconds => `${Math.floor(seconds / 3600)}:${two(Math.floor(seconds / 60) % 60)}:${two(Math.floor(seconds) % 60)}`;
const duration = seconds => seconds < 60 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s` : clock(Math.round(seconds));
const folded = text => (text ?? "").toLowerCase().normalize("NFC");
const button = (text, onclick, className = "") => element("button", { type: "button", onclick, className }, text);
const moment = seconds => new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
const lengthOf = clip => clip.end > clip.start ? clip.end - clip.start : 1;
const stretch = clip => clip.end > clip.start ? `${clock(clip.start)}, ${duration(lengthOf(clip))}` : "";

function swatch(speaker) {
  const made = element("span", { className: "swatch" });
  made.style.background = colour(speaker);
  return made;
}

function figures(pairs) {
  byId("figures").replaceChildren(...pairs.map(([value, name]) => element("div", {}, element("b", {}, value), name)));
}

// In a narrow window the headings go, and each cell but the first and the buttons shows its own.
function tableRow(headings, cells) {
  return element("tr", {}, ...cells.map((children, column) => {
    const cell = element("td", {}, ...[children].flat());
    if (column && headings[column]) cell.dataset.label = headings[column];
    if (typeof children === "number" || /^[\d.:]+( s)?$/.test(children)) cell.className = "number";
    return cell;
  }));
}

const headingRow = headings => element("tr", {}, ...headings.map(text => element("th", { scope: "col" }, text)));
const table = (headings, rows) => element("table", {}, element("thead", {}, headingRow(headings)),
  element("tbody", {}, ...rows.map(cells => tableRow(headings, cells))));

// A message that stands beside what was clicked, until the next one.
function tell(beside, text, failed = false) {
  document.querySelector(".told")?.remove();
  if (!text || !beside?.isConnected) return;
  const message = element("span", { className: `told${failed ? " failed" : ""}`, role: "status" }, text);
  (beside.closest("form") ?? beside).after(message);
  message.scrollIntoView({ block: "nearest" });
}

const player = new Audio();
// `whyNot` words the failure to play a clip, and `heard` holds the keys of those that have played.
const listening = { clip: null, heard: new Set(), whyNot: () => "", remark: () => "" };

function showPlaying(clip) {
  listening.clip = clip;
  document.querySelectorAll(".play").forEach(item => item.ariaPressed = item.dataset.key === clip?.key);
  followPlayer();
}

function followPlayer() {
  document.querySelectorAll(".timeline canvas").forEach(canvas => canvas.plot.draw());
}

function stop() {
  player.pause();
  showPlaying(null);
}

function play(clip, source, beside) {
  stop();
  tell(beside, source ? listening.remark(clip) : listening.whyNot(clip), !source);
  if (!source) return;
  showPlaying(clip);
  player.src = source;
  player.play().then(() => listening.heard.add(clip.key), error => {
    if (error.name === "AbortError") return;
    showPlaying(null);
    tell(beside, listening.whyNot(clip), true);
  });
}

player.onpause = () => player.paused && showPlaying(null);
player.ontimeupdate = followPlayer;

function playButton(clip, source, text) {
  const made = element("button", { className: "play", ariaPressed: listening.clip?.key === clip.key, title: `Play ${clip.title ?? clip.key}` },
    `\u25B6\uFE0E ${text}`);
  made.dataset.key = clip.key;
  made.onclick = () => listening.clip?.key === clip.key ? stop() : play(clip, source, made);
  return made;
}

const MARGIN = 12, AXIS = 22, LABELS = 64;

// A layout gives each clip's box as [x, y, width, height], and may draw axes.
const mapLayout = clips => ({
  box(clip, width, height) {
    const size = clips.length > 3000 ? 3 : 6;
    return [MARGIN + clip.x * (width - 2 * MARGIN) - size / 2, MARGIN + clip.y * (height - 2 * MARGIN) - size / 2, size, size];
  },
});

// One row a speaker. The clips of one recording keep their times; else they are laid end to end.
// It shows the `span` seconds that follow `from`.
function timelineLayout(clips, nameOf, trueTimes) {
  const rows = new Map([...new Set(clips.map(clip => clip.speaker))].sort((a, b) => a - b).map((speaker, row) => [speaker, row]));
  const starts = new Map();
  let total = 0;
  for (const clip of clips) {
    starts.set(clip.key, trueTimes ? clip.start : total);
    total = Math.max(total, starts.get(clip.key) + lengthOf(clip));
  }
  const rowHeight = height => Math.min(48, (height - AXIS - MARGIN) / rows.size);
  return {
    total, from: 0, span: total,
    startOf: clip => starts.get(clip?.key),
    across(seconds, width) { return LABELS + (seconds - this.from) / this.span * (width - LABELS - MARGIN); },
    box(clip, width, height) {
      const [left, right] = [0, lengthOf(clip)].map(offset => this.across(this.startOf(clip) + offset, width)), row = rowHeight(height);
      const x = right < LABELS ? -100 : Math.max(LABELS, left);
      return [x, MARGIN + rows.get(clip.speaker) * row, right < LABELS ? 0 : Math.max(1.5, right - x), Math.max(2, 0.8 * row)];
    },
    axes(pen, width, height) {
      Object.assign(pen, { fillStyle: getComputedStyle(document.body).color, font: "11px system-ui, sans-serif", textBaseline: "middle" });
      for (let tick = 0; tick <= 4; tick++) {
        const seconds = this.from + this.span * tick / 4;
        pen.textAlign = tick === 4 ? "right" : "center";
        pen.fillText(clock(seconds), this.across(seconds, width), height - AXIS / 2);
      }
      for (const [speaker, row] of rows) {
        if (row % Math.ceil(14 / rowHeight(height))) continue;
        pen.fillText(nameOf(speaker), LABELS - 6, MARGIN + (row + 0.4) * rowHeight(height), LABELS - 8);
      }
    },
    playhead(width) {
      const start = this.startOf(listening.clip);
      return start === undefined ? null : this.across(start + player.currentTime, width);
    },
  };
}

// A canvas with a line below it that says what is pointed at.
function plotPanel(id, label, { describe, onPick }) {
  const canvas = element("canvas", { id, role: "img", ariaLabel: label });
  const pointed = element("p", { className: "pointed", role: "status" }, "Point at a clip to see it, and click to hear it. The arrow keys and Enter do the same.");
  const onPoint = clip => pointed.replaceChildren(...describe(clip));
  canvas.plot = new Plot(canvas, { onPoint, onPick(clip) { if (clip) onPoint(clip); onPick(clip, pointed); } });
  return Object.assign(element("div", {}, canvas, pointed), { plot: canvas.plot });
}

// The same with zoom, which goes towards the clip that was picked, and a slider to move along.
function timelinePanel(events) {
  const panel = plotPanel("timeline", "Timeline", events), { plot } = panel;
  const slider = element("input", { type: "range", min: 0, max: 1, step: "any", value: 0, disabled: true, ariaLabel: "Move along the timeline" });
  function look(from, span) {
    const { layout } = plot;
    layout.span = Math.min(layout.total, Math.max(4, span));
    layout.from = Math.max(0, Math.min(layout.total - layout.span, from));
    Object.assign(slider, { disabled: layout.span === layout.total, value: layout.from / (layout.total - layout.span) || 0 });
    plot.draw();
  }
  function zoom(factor) {
    const { layout } = plot, centre = layout.startOf(plot.marked) ?? layout.from + layout.span / 2;
    look(centre - layout.span * factor / 2, layout.span * factor);
  }
  slider.oninput = () => look(slider.value * (plot.layout.total - plot.layout.span), plot.layout.span);
  panel.className = "timeline";
  panel.prepend(element("div", { className: "zoom" }, button("Zoom in", () => zoom(0.5)), button("Zoom out", () => zoom(2)), slider));
  panel.show = (...given) => { plot.show(given[0], timelineLayout(...given)); look(0, Infinity); };
  return panel;
}

// A canvas of clips. A click or Enter picks one; the arrow keys go from one to the next.
class Plot {
  constructor(canvas, { onPoint, onPick }) {
    Object.assign(this, { canvas, clips: [], chosen: null, marked: null });
    canvas.tabIndex = 0;
    canvas.onmousemove = event => { const clip = this.clipAt(event); if (clip) onPoint(clip); };
    canvas.onclick = event => { this.marked = this.clipAt(event); onPick(this.marked); this.draw(); };
    canvas.onkeydown = event => {
      const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
      if (!this.clips.length || !(step || event.key === "Enter" || event.key === " ")) return;
      event.preventDefault();
      this.marked = this.clips[Math.max(0, Math.min(this.clips.length - 1, this.clips.indexOf(this.marked) + (step ?? 0)))];
      (step ? onPoint : onPick)(this.marked);
      this.draw();
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  show(clips, layout) {
    Object.assign(this, { clips, layout });
    this.draw();
  }

  box(clip) { return this.layout.box(clip, this.canvas.clientWidth, this.canvas.clientHeight); }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas, pen = this.canvas.getContext("2d");
    if (!this.layout || !width) return;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
    if (this.clips.length) this.layout.axes?.(pen, width, height);
    for (const clip of this.clips) {
      pen.globalAlpha = this.chosen === null || this.chosen === clip.speaker ? 0.85 : 0.12;
      pen.fillStyle = colour(clip.speaker);
      pen.fillRect(...this.layout.box(clip, width, height));
    }
    Object.assign(pen, { globalAlpha: 1, fillStyle: getComputedStyle(document.body).color, strokeStyle: getComputedStyle(document.body).color });
    const playhead = this.layout.playhead?.(width);
    if (playhead >= LABELS) pen.fillRect(playhead - 1, 0, 2, height - AXIS);
    if (!this.clips.includes(this.marked)) return;
    const [x, y, boxWidth, boxHeight] = this.box(this.marked);
    pen.strokeRect(x - 2, y - 2, boxWidth + 4, boxHeight + 4);
  }

  clipAt({ offsetX, offsetY }) {
    const { clientWidth, clientHeight } = this.canvas;
    let nearest = null, least = 12;
    for (const clip of this.clips) {
      const [x, y, width, height] = this.layout.box(clip, clientWidth, clientHeight);
      const distance = Math.hypot(Math.max(x - offsetX, offsetX - x - width, 0), Math.max(y - offsetY, offsetY - y - height, 0));
      if (distance < least) [nearest, least] = [clip, distance];
    }
    return nearest;
  }
}

const TERMS = {
  "Speaker": "A group of clips that sound like one person. It is an estimate, not an identification.",
  "Confidence": "The chance, from 0 to 1, that a clip's group is mostly that clip's speaker.",
  "Typical and doubtful": "The clips with the highest and the lowest confidence. If they sound like one person, the rest most likely do.",
  "Map": "Clips that sound alike lie close together. Its directions mean nothing.",
};
const glossary = terms => element("details", {}, element("summary", {}, "What the words mean"),
  element("dl", {}, ...Object.entries(terms).flatMap(([term, meaning]) => [element("dt", {}, term), element("dd", {}, meaning)])));
