"use strict";
const MOST_MATCHES = 3;
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
const [filter, view] = [byId("filter"), byId("view")];
const bucket = `s3://${document.querySelector("main").dataset.bucket}/`;

function described(element) {
  const key = element.dataset.key;
  const names = [key ?? "", ...all("code", element).map((code) => code.textContent)];
  return { element, key, names: names.join("\n").toLowerCase() };
}

const cards = all(".card").map(described);
const states = all(".entry").map((element) => {
  const state = described(element);
  const own = cards.filter((card) => card.key === state.key);
  const tracked = element.querySelector(".tracked").textContent;
  return {
    ...state,
    tracked,
    names: [state.names, ...own.map((card) => card.names), tracked.toLowerCase()].join("\n"),
    views: { "": true, open: own.length > 0, incidents: own.length > 0 || !!element.querySelector("article") },
  };
});

// An address is taken whole, since a key can hold spaces. Anything else is words that must all occur.
function query() {
  const text = filter.value.trim().replace(/^(["'`])(.*)\1$/, "$2");
  if (!text.startsWith("s3://")) {
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    return { words, fits: ({ names }) => words.every((word) => names.includes(word)) };
  }
  const address = text.replace(/\?versionId=.*$/, "");
  return { words: [], fits: ({ key }) => (bucket + (key ?? "")).startsWith(address) };
}

function showMatches(state, words) {
  const sought = words.filter((word) => !state.key.toLowerCase().includes(word));
  const fits = (line) => sought.every((word) => line.toLowerCase().includes(word));
  const found = sought.length ? state.tracked.split("\n").filter(fits) : [];
  const more = found.length > MOST_MATCHES ? [`and ${found.length - MOST_MATCHES} more`] : [];
  const box = state.element.querySelector(".matches");
  box.textContent = [...found.slice(0, MOST_MATCHES).map((line) => `tracks ${line}`), ...more].join("\n");
  box.hidden = !found.length;
}

function narrow() {
  const { words, fits } = query();
  const shown = new Set();
  for (const state of states) {
    state.element.hidden = !(state.views[view.value] && fits(state));
    if (!state.element.hidden) {
      shown.add(state.key);
      showMatches(state, words);
    }
  }
  // A notice about the whole bucket concerns every state.
  for (const card of cards) card.element.hidden = card.key !== undefined && !shown.has(card.key);
  const leftOut = cards.filter((card) => card.element.hidden).length;
  if (cards.length) {
    byId("left-out").textContent = `The filter hides ${leftOut} of ${cards.length}.`;
    byId("left-out").hidden = !leftOut;
  }
  // It would also release those that are hidden.
  if (byId("all-holds")) byId("all-holds").hidden = leftOut > 0;
  byId("shown").textContent = `${shown.size} of ${states.length}`;
  byId("none").hidden = shown.size > 0;
}

function writeAddress() {
  const url = new URL(location.href);
  url.search = new URLSearchParams(Object.entries({ filter: filter.value, show: view.value }).filter(([, v]) => v));
  url.hash = "";
  history.replaceState(null, "", url);
}

function readAddress() {
  const given = new URLSearchParams(location.search);
  filter.value = given.get("filter") ?? "";
  view.value = given.get("show") ?? "";
  if (view.selectedIndex < 0) view.value = "";
  narrow();
  const entry = byId(location.hash.slice(1))?.closest(".entry");
  if (entry) entry.open = true;
}

async function copy(button) {
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(text);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

for (const button of all(".step button")) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
byId("search").hidden = false;
byId("search").addEventListener("input", () => {
  narrow();
  writeAddress();
});
for (const event of ["popstate", "pageshow"]) addEventListener(event, readAddress);
readAddress();
