"use strict";
const [search, filter, troubled, shown, none] = ["search", "filter", "troubled", "shown", "none"].map((id) =>
  document.getElementById(id),
);
const states = Array.from(document.querySelectorAll(".state"), (element) => ({
  element,
  names: Array.from(element.querySelectorAll(".key, code"), (name) => name.textContent.toLowerCase()).join("\n"),
  troubled: element.querySelector("article") !== null,
}));

function narrow() {
  const words = filter.value.toLowerCase().split(/\s+/);
  let count = 0;
  for (const state of states) {
    const fits = (state.troubled || !troubled.checked) && words.every((word) => state.names.includes(word));
    state.element.hidden = !fits;
    count += fits;
  }
  shown.textContent = `${count} of ${states.length}`;
  none.hidden = count > 0;
}

search.hidden = false;
search.addEventListener("input", narrow);
filter.value = new URLSearchParams(location.search).get("filter") ?? "";
narrow();
