"use strict";
// Elements and wording. A clip is {id, key, title, speaker, called, recording, start, end, confidence, heard, offset, ...}.

const byId = id => document.getElementById(id);

// Everything from the data reaches the page as text nodes, never as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(child => child !== null && child !== undefined && child !== false));
  return made;
}

const SURE = 0.9;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const two = number => String(number).padStart(2, "0");
const clock = seconds => `${Math.floor(seconds / 3600)}:${two(Math.floor(seconds / 60) % 60)}:${two(Math.floor(seconds) % 60)}`;
const duration = seconds => seconds < 60 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s` : clock(Math.round(seconds));
const percent = chance => `${Math.round(100 * chance)}%`;
const folded = text => (text ?? "").toLowerCase().normalize("NFC");
const lengthOf = clip => clip.end > clip.start ? clip.end - clip.start : 1;
const stretch = clip => clip.end > clip.start ? `${clock(clip.start)}, ${duration(lengthOf(clip))}` : "";
const isDoubtful = clip => clip.confidence !== null && clip.confidence < SURE && !clip.confirmed;

// Times are those of the computer that holds the state, as in its exports, wherever the browser is.
const zoneName = offset => `UTC${offset < 0 ? "-" : "+"}${clock(Math.abs(offset)).padStart(8, "0").slice(0, 5)}`;
const wallClock = ({ heard, offset }) => new Date(1000 * (heard + offset)).toISOString().slice(0, 19);
const moment = when => when.heard === null ? "" : `${wallClock(when).replace("T", " ")} ${zoneName(when.offset)}`;

const heading = text => element("h2", {}, text);
const note = (...parts) => element("p", {}, ...parts);
const button = (text, onclick, more = {}) => element("button", { type: "button", onclick, ...more }, text);
const tools = (...parts) => element("div", { className: "tools" }, ...parts);
const address = (view, parameters = {}) => `#${view}?${new URLSearchParams(parameters)}`;
const link = (text, view, parameters) => element("a", { href: address(view, parameters) }, text);

function colour(speaker) {
  const number = [...String(speaker)].reduce((sum, letter) => (10 * sum + letter.codePointAt(0) - 48) % 9973, 0);
  return `hsl(${number * 137.508 % 360} 65% ${[48, 60, 40][Math.abs(number) % 3]}%)`;
}

// A speaker's colour never stands without its number.
function badge(speaker) {
  const made = element("span", { className: "badge" }, speaker);
  made.style.borderColor = colour(speaker);
  return made;
}

const speakerLink = who => who.isLabel ? [who.called] : [badge(who.speaker), link(who.called, "speaker", { speaker: who.speaker })];

function say(text, failed = false) {
  Object.assign(byId("said"), { textContent: text, className: failed ? "failed" : "" });
}

// In a narrow window the headings go, and each cell but the first shows its own.
function table(headings, rows) {
  const cell = (children, column) => {
    const made = element("td", {}, ...[children].flat());
    if (column) made.dataset.label = headings[column];
    if (typeof children === "number" || /^[\d.:]+( s)?$/.test(children)) made.className = "number";
    return made;
  };
  return element("table", {}, element("thead", {}, element("tr", {}, ...headings.map(text => element("th", { scope: "col" }, text)))),
    element("tbody", {}, ...rows.map(cells => element("tr", {}, ...cells.map(cell)))));
}

function field(label, buttonText, onSubmit, value = "", list = null) {
  const input = element("input", { type: "text", value, placeholder: label, ariaLabel: label });
  if (list) input.setAttribute("list", list);
  return element("form", { onsubmit(event) { event.preventDefault(); onSubmit(input.value); } }, input, element("button", {}, buttonText));
}

function pager(found, view, parameters, name = "page") {
  const to = (text, page) => page < 1 || page > found.pages ? null : link(text, view, { ...parameters, [name]: page });
  return found.pages > 1 && note(to("Previous", found.page - 1), ` page ${found.page} of ${found.pages} `, to("Next", found.page + 1));
}

// A list that opens the view again with another value of one parameter.
function chooser(label, choices, view, parameters, name) {
  const select = element("select", {}, ...choices.map(([value, text]) => new Option(text, value, false, value === parameters[name])));
  select.onchange = () => location.hash = address(view, { ...parameters, [name]: select.value, page: 1 });
  return element("label", {}, `${label} `, select);
}

function ask(question, ...parts) {
  byId("dialog").replaceChildren(element("h2", { id: "question" }, question), ...parts, button("Close", () => byId("dialog").close()));
  byId("dialog").showModal();
}

// Each view is a function from the address's parameters to what the page shows. It may add keys of its own.
const views = {};
const page = { overview: null, keys: {}, turn: 0, follow: () => {} };
