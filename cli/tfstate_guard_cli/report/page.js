"use strict";
const MOST_MATCHES = 3;
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
const [filter, view] = [byId("filter"), byId("view")];
const bucket = `${document.querySelector("main").dataset.bucket}/`;
const ROWS = ".card, .entry";

const cards = new Map(all(".card[data-key]").map((card) => [card.dataset.key, card]));
const states = all(".entry").map((row) => {
  const key = row.dataset.key;
  const reasons = row.querySelector(".reasons").textContent;
  const rows = cards.has(key) ? [cards.get(key), row] : [row];
  return {
    key,
    rows,
    reasons,
    boxes: rows.map((each) => each.querySelector(".matches")),
    text: `${key}\n${reasons}`.toLowerCase(),
    views: { "": true, open: cards.has(key), incidents: cards.has(key) || !!row.querySelector("article") },
  };
});

// An address is taken whole, since a key can hold spaces. Anything else is words that must all occur.
function query() {
  const text = filter.value.trim().replace(/^(["'`])(.*)\1$/, "$2");
  const address = text.replace(/^s3:\/\//, "").replace(/\?versionId=.*$/, "");
  const isAddress = ({ key }) => (bucket + key).startsWith(address);
  if (text.startsWith("s3://")) return { words: [], fits: isAddress };
  // An S3 object's id starts with its bucket too, and a key can.
  if (address.startsWith(bucket) && states.some(isAddress)) return { words: [], fits: isAddress };
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return { words, fits: (state) => words.every((word) => state.text.includes(word)) };
}

// The lines with the most of the words come first, and each word is shown at least once.
function whyItMatched(state, words) {
  const sought = words.filter((word) => !state.key.toLowerCase().includes(word));
  if (!sought.length) return "";
  const has = (line, word) => line.toLowerCase().includes(word);
  const lines = state.reasons.split("\n");
  const found = lines.filter((line) => sought.every((word) => has(line, word)));
  if (!found.length) return [...new Set(sought.map((word) => lines.find((line) => has(line, word))))].join("\n");
  const more = found.length > MOST_MATCHES ? [`and ${found.length - MOST_MATCHES} more`] : [];
  return [...found.slice(0, MOST_MATCHES), ...more].join("\n");
}

function narrow() {
  const { words, fits } = query();
  let shown = 0;
  for (const state of states) {
    const isShown = state.views[view.value] && fits(state);
    const why = isShown ? whyItMatched(state, words) : "";
    shown += isShown;
    for (const row of state.rows) row.hidden = !isShown;
    for (const box of state.boxes) Object.assign(box, { textContent: why, hidden: !why });
  }
  // A notice about the whole bucket concerns every state, so it always stays.
  const leftOut = [...cards.values()].filter((card) => card.hidden).length;
  if (byId("left-out")) {
    byId("left-out").textContent = `The filter hides ${leftOut} of ${all(".card").length}.`;
    byId("left-out").hidden = !leftOut;
  }
  // It would also release those that are hidden.
  if (byId("all-holds")) byId("all-holds").hidden = leftOut > 0;
  byId("shown").textContent = `${shown} of ${states.length}`;
  byId("none").hidden = shown > 0;
}

// The address names the row that was opened last and is still in view, or a place inside it.
let opened = [];
const linked = () => byId(location.hash.slice(1));

function writeAddress() {
  const url = new URL(location.href);
  url.search = new URLSearchParams(Object.entries({ filter: filter.value, show: view.value }).filter(([, v]) => v));
  const row = opened.findLast((each) => each.open && !each.hidden);
  if (!row?.contains(linked())) url.hash = row?.id ?? "";
  history.replaceState(null, "", url);
}

function readAddress() {
  const given = new URLSearchParams(location.search);
  filter.value = given.get("filter") ?? "";
  view.value = given.get("show") ?? "";
  if (view.selectedIndex < 0) view.value = "";
  narrow();
  const row = linked()?.closest(ROWS);
  if (!row) return;
  opened = [...opened.filter((each) => each !== row), row];
  row.open = true;
  linked().scrollIntoView();
}

async function copy(button) {
  const [text, label] = [button.previousElementSibling, button.firstElementChild];
  try {
    await navigator.clipboard.writeText(text.textContent);
    label.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(text);
    label.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (label.textContent = "Copy"), 2000);
}

for (const button of all(".step button")) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
for (const row of all(ROWS)) {
  row.addEventListener("toggle", () => {
    opened = [...opened.filter((each) => each !== row), ...(row.open ? [row] : [])];
    writeAddress();
  });
}
byId("search").hidden = false;
byId("search").addEventListener("input", () => {
  narrow();
  writeAddress();
});
for (const event of ["popstate", "pageshow"]) addEventListener(event, readAddress);
readAddress();
