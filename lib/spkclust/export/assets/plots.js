// Canvases of clips: the map of voices, and timelines.

const MARGIN = 8, AXIS = 20, LABELS = 96, ROW = 20, MOST_HEIGHT = 130;
const TICKS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200];

// A click or Enter picks a clip, and the arrow keys go from one to the next. `box` gives [x, y, width, height].
class Plot {
  constructor(id, label, height, clips, onPick) {
    this.canvas = Object.assign(element("canvas", { id, role: "img", ariaLabel: label, tabIndex: 0 }), { plot: this });
    this.canvas.style.height = `${height}px`;
    this.pointed = element("p", { className: "pointed", role: "status" });
    Object.assign(this, { clips, onPick, marked: null });
    this.canvas.onmousemove = event => this.describe(this.clipAt(event));
    this.canvas.onclick = event => this.pick(this.clipAt(event), event);
    this.canvas.onkeydown = event => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!clips.length || !(step || event.key === "Enter")) return;
      event.preventDefault();
      this.describe(this.marked = clips[Math.max(0, Math.min(clips.length - 1, clips.indexOf(this.marked) + (step ?? 0)))]);
      step ? this.draw() : this.pick(this.marked);
    };
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  describe(clip) {
    if (clip) this.pointed.replaceChildren(...speakerLink(clip), `: ${clip.title}${clip.confidence === null ? "" : `, confidence ${clip.confidence.toFixed(2)}`}`);
  }

  pick(clip) {
    this.describe(this.marked = clip);
    if (clip) this.onPick(clip);
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas, pen = this.canvas.getContext("2d");
    if (!width) return;
    Object.assign(this, { width, height });
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
    for (const clip of this.clips) {
      pen.fillStyle = colour(clip.speaker);
      pen.fillRect(...this.box(clip));
    }
    const ink = getComputedStyle(document.body).color;
    Object.assign(pen, { fillStyle: ink, strokeStyle: ink, font: "11px system-ui, sans-serif", textBaseline: "middle" });
    this.annotate(pen);
    if (!this.marked) return;
    const [x, y, boxWidth, boxHeight] = this.box(this.marked);
    pen.strokeRect(x - 2, y - 2, boxWidth + 4, boxHeight + 4);
  }

  clipAt({ offsetX, offsetY }) {
    let nearest = null, least = 12;
    for (const clip of this.clips) {
      const [x, y, width, height] = this.box(clip);
      const distance = Math.hypot(Math.max(x - offsetX, offsetX - x - width, 0), Math.max(y - offsetY, offsetY - y - height, 0));
      if (distance < least) [nearest, least] = [clip, distance];
    }
    return nearest;
  }
}

class VoiceMap extends Plot {
  constructor(clips) {
    super("map", "Map of voices. Up and down go from clip to clip, and Enter plays.", 420, clips, playClip);
    this.groups = [...Map.groupBy(clips, clip => clip.speaker).values()].sort((a, b) => b.length - a.length).slice(0, 60);
    this.parts = [this.canvas, this.pointed];
  }

  box(clip) {
    const size = this.clips.length > 3000 ? 3 : 6, place = (share, length) => 2 * MARGIN + share * (length - 4 * MARGIN) - size / 2;
    return [place(clip.x, this.width), place(clip.y, this.height), size, size];
  }

  annotate(pen) {
    for (const own of this.groups) {
      const middle = name => own.reduce((sum, clip) => sum + clip[name], 0) / own.length;
      pen.fillText(own[0].speaker, ...this.box({ x: middle("x"), y: middle("y") }).slice(0, 2));
    }
  }
}

// One row for each label. It shows the `span` seconds that follow `from`, out of those from `first` to `last`.
class Timeline extends Plot {
  constructor(clips, { first, last, startOf, labelOf, playhead, onPick, onSeek = null, onChoose = null }) {
    const labels = [...new Set(clips.map(labelOf))];
    const height = Math.min(onSeek ? MOST_HEIGHT : 3 * MOST_HEIGHT, AXIS + 2 * MARGIN + ROW * labels.length);
    super("timeline", "Timeline. Up and down go from clip to clip, and Enter plays.", height, clips, onPick);
    Object.assign(this, { first, last, startOf, labelOf, playhead, onSeek, chosen: null, from: first, span: last - first });
    this.rows = new Map(labels.map((label, row) => [label, row]));
    this.slider = element("input", { type: "range", min: 0, max: 1, step: 0.001, value: 0, disabled: true, ariaLabel: "Move along the timeline" });
    this.slider.oninput = () => this.look(first + this.slider.value * (last - first - this.span), this.span);
    const zoom = element("div", { className: "zoom" }, button("Zoom in", () => this.zoom(0.4)), button("Zoom out", () => this.zoom(2.5)), this.slider);
    this.parts = [zoom, this.canvas];
    if (onSeek) this.takeDrags(onChoose);
  }

  takeDrags(onChoose) {
    let pressed = null;
    const isDrag = event => onChoose && pressed !== null && Math.abs(event.offsetX - pressed) > 4;
    const span = event => [pressed, event.offsetX].map(x => this.timeAt(x)).sort((a, b) => a - b);
    this.canvas.onclick = null;
    this.canvas.onpointerdown = event => { pressed = event.offsetX; this.canvas.setPointerCapture(event.pointerId); };
    this.canvas.onpointermove = event => isDrag(event) && onChoose(...span(event));
    this.canvas.onpointercancel = () => pressed = null;
    this.canvas.onpointerup = event => {
      isDrag(event) ? onChoose(...span(event)) : this.onSeek(this.timeAt(event.offsetX));
      pressed = null;
    };
  }

  across(seconds) { return LABELS + (seconds - this.from) / this.span * (this.width - LABELS - MARGIN); }
  timeAt(x) { return this.from + this.span * Math.max(0, Math.min(1, (x - LABELS) / (this.width - LABELS - MARGIN))); }
  get rowHeight() { return (this.height - AXIS - 2 * MARGIN) / this.rows.size; }

  look(from, span) {
    const total = this.last - this.first;
    this.span = Math.min(total, Math.max(4, span));
    this.from = Math.max(this.first, Math.min(this.last - this.span, from));
    Object.assign(this.slider, { disabled: this.span === total, value: (this.from - this.first) / (total - this.span) || 0 });
    this.draw();
  }

  zoom(factor) {
    const centre = this.playhead() ?? (this.marked ? this.startOf(this.marked) : this.from + this.span / 2);
    this.look(centre - this.span * factor / 2, this.span * factor);
  }

  // It is drawn again only when the playhead has moved by a pixel.
  follow() {
    const now = this.playhead(), x = now === null ? null : Math.round(this.across(now));
    if (x === this.drawnAt) return;
    this.drawnAt = x;
    now !== null && (now < this.from || now > this.from + this.span) ? this.look(now - this.span / 10, this.span) : this.draw();
  }

  box(clip) {
    const left = this.across(this.startOf(clip)), right = this.across(this.startOf(clip) + lengthOf(clip));
    const x = right < LABELS ? -100 : Math.max(LABELS, left), y = MARGIN + this.rows.get(this.labelOf(clip)) * this.rowHeight;
    return [x, y, right < LABELS ? 0 : Math.max(1.5, right - x), Math.max(2, 0.8 * this.rowHeight)];
  }

  annotate(pen) {
    const step = TICKS.find(seconds => this.across(this.from + seconds) - LABELS > 64) ?? this.span;
    pen.textAlign = "center";
    for (let tick = Math.ceil(this.from / step) * step; this.across(tick) < this.width - 20; tick += step) pen.fillText(clock(tick), this.across(tick), this.height - AXIS / 2);
    pen.textAlign = "left";
    for (const [label, row] of this.rows) {
      const letters = [...label];
      if (!(row % Math.ceil(12 / this.rowHeight))) pen.fillText(letters.length > 16 ? `${letters.slice(0, 15).join("")}\u2026` : label, 4, MARGIN + (row + 0.4) * this.rowHeight, LABELS - 8);
    }
    const now = this.playhead();
    if (now !== null && now >= this.from) pen.fillRect(this.across(now) - 1, 0, 2, this.height - AXIS);
    if (!this.chosen) return;
    const [left, right] = this.chosen.map(seconds => Math.max(LABELS, this.across(seconds)));
    pen.globalAlpha = 0.25;
    pen.fillRect(left, 0, right - left, this.height - AXIS);
    pen.globalAlpha = 1;
  }
}

const rowLabel = clip => clip.name ? `${clip.speaker} ${clip.name}` : clip.called;
