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
const clock = seconds => seconds < 90 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`
  : seconds < 5400 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
const moment = seconds => new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
const lengthOf = clip => clip.end > clip.start ? clip.end - clip.start : 1;
const stretch = clip => clip.end > clip.start ? `${clip.start.toFixed(1)} to ${clip.end.toFixed(1)} s` : "";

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
    if (typeof children === "number" || /^[\d.]+( s| min| h)?$/.test(children)) cell.className = "number";
    return cell;
  }));
}

const headingRow = headings => element("tr", {}, ...headings.map(text => element("th", { scope: "col" }, text)));
const table = (headings, rows) => element("table", {}, element("thead", {}, headingRow(headings)),
  element("tbody", {}, ...rows.map(cells => tableRow(headings, cells))));

const player = new Audio();
const listening = { key: null, onFailure: () => {} };

function showPlaying(key) {
  listening.key = key;
  document.querySelectorAll(".play").forEach(button => button.ariaPressed = button.dataset.key === key);
}

function stop() {
  player.pause();
  showPlaying(null);
}

function play(clip, source) {
  stop();
  if (!source) return listening.onFailure(clip);
  showPlaying(clip.key);
  player.src = source;
  player.play().catch(error => {
    if (error.name === "AbortError") return;
    showPlaying(null);
    listening.onFailure(clip);
  });
}
player.onpause = () => player.paused && showPlaying(null);

function playButton(clip, source, text) {
  const button = element("button", { className: "play", ariaPressed: listening.key === clip.key, title: `Play ${clip.title ?? clip.key}` },
    `\u25B6\uFE0E ${text}`);
  button.dataset.key = clip.key;
  button.onclick = () => listening.key === clip.key ? stop() : play(clip, source);
  return button;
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
function timelineLayout(clips, nameOf, trueTimes) {
  const rows = new Map([...new Set(clips.map(clip => clip.speaker))].sort((a, b) => a - b).map((speaker, row) => [speaker, row]));
  const starts = new Map();
  let total = 0;
  for (const clip of clips) {
    starts.set(clip, trueTimes ? clip.start : total);
    total = Math.max(total, starts.get(clip) + lengthOf(clip));
  }
  const rowHeight = height => Math.min(48, (height - AXIS - MARGIN) / rows.size);
  return {
    box(clip, width, height) {
      const scale = (width - LABELS - MARGIN) / total, row = rowHeight(height);
      return [LABELS + starts.get(clip) * scale, MARGIN + rows.get(clip.speaker) * row, Math.max(1.5, lengthOf(clip) * scale), Math.max(2, 0.8 * row)];
    },
    axes(pen, width, height) {
      Object.assign(pen, { fillStyle: getComputedStyle(document.body).color, font: "11px system-ui, sans-serif", textBaseline: "middle" });
      for (let tick = 0; tick <= 4; tick++) {
        pen.textAlign = tick === 4 ? "right" : "center";
        pen.fillText(clock(total * tick / 4), LABELS + (width - LABELS - MARGIN) * tick / 4, height - AXIS / 2);
      }
      for (const [speaker, row] of rows) {
        if (row % Math.ceil(14 / rowHeight(height))) continue;
        pen.fillText(nameOf(speaker), LABELS - 6, MARGIN + (row + 0.4) * rowHeight(height), LABELS - 8);
      }
    },
  };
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
    if (!this.clips.includes(this.marked)) return;
    const [x, y, boxWidth, boxHeight] = this.box(this.marked);
    Object.assign(pen, { globalAlpha: 1, strokeStyle: getComputedStyle(document.body).color });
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
