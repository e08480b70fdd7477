"use strict";

const PAGE = 15;
// By the letter that marks each, in the order of the table.
const STATES = {
  f: ["failed", "bad"], e: ["error", "bad"], k: ["flaky", "warn"], p: ["passed", "good"], s: ["skipped", ""],
};

async function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const lines = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const byState = Object.fromEntries(Object.keys(STATES).map((mark) => [mark, []]));
  for (const line of lines.trimEnd().split("\n")) {
    const [suite, names, marks, pairs] = JSON.parse(line);
    const messages = new Map(pairs);
    names.forEach((name, i) => {
      const id = suite + name;
      const message = messages.get(name) ?? "";
      byState[marks[i]].push({ id, message, mark: marks[i], words: (message ? `${id} ${message}` : id).toLowerCase() });
    });
  }
  return Object.values(byState).flat();
}

// Text only ever becomes textContent, so that a test's name can be no markup.
function add(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text.replace(/[\u202a-\u202e\u2066-\u2069]/g, "?");
}

async function testTable(box) {
  const [waiting, controls, search, select, status, previous, next, table] = [
    ".waiting", ".controls", "input", "select", "output", ".previous", ".next", "table",
  ].map((selector) => box.querySelector(selector));
  waiting.textContent = "Unpacking the tests…";
  const tests = await unpack(box.dataset.rows);
  let found = tests;
  let start = 0;

  // Only one page is ever in the document, however many tests there are.
  function show(first) {
    start = first;
    const page = found.slice(start, start + PAGE);
    const body = table.tBodies[0];
    body.replaceChildren();
    for (const test of page) {
      const row = body.insertRow();
      const [label, tone] = STATES[test.mark];
      add(row.insertCell(), "span", `tag ${tone}`, label);
      const cell = row.insertCell();
      add(cell, "code", "", test.id);
      if (test.message) add(cell, "div", "dim", test.message);
    }
    const [from, to, all] = [start + 1, start + page.length, found.length].map((n) => n.toLocaleString("en"));
    status.textContent = page.length ? `${from}–${to} of ${all}` : "No test matches";
    previous.disabled = start === 0;
    next.disabled = start + PAGE >= found.length;
  }

  function filter() {
    const wanted = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const marks = select.value;
    found = tests.filter((test) => marks.includes(test.mark) && wanted.every((word) => test.words.includes(word)));
    show(0);
  }

  search.addEventListener("input", filter);
  select.addEventListener("change", filter);
  previous.addEventListener("click", () => show(start - PAGE));
  next.addEventListener("click", () => show(start + PAGE));
  filter();
  waiting.hidden = true;
  controls.hidden = table.hidden = false;
}

for (const box of document.querySelectorAll(".tests")) {
  testTable(box).catch((error) => {
    box.querySelector(".waiting").textContent = `This browser cannot unpack the table of tests: ${error.message}`;
  });
}

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement;
  root.className = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
});
