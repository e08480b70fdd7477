"use strict";

const PAGE = 15;
// By the letter that marks each, in the order of the table.
const STATES = {
  f: ["failed", "bad"], e: ["error", "bad"], k: ["flaky", "warn"], s: ["skipped", ""], p: ["passed", "good"],
};

async function unpack(packed) {
  const raw = atob(packed);
  const bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  const lines = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const byState = Object.fromEntries(Object.keys(STATES).map((mark) => [mark, []]));
  for (const line of lines.trimEnd().split("\n")) {
    const [suite, names, marks, pairs] = JSON.parse(line);
    const messages = new Map(pairs);
    names.forEach((name, i) => {
      byState[marks[i]].push({ suite, name, mark: marks[i], message: pairs.length ? messages.get(name) : undefined });
    });
  }
  return [].concat(...Object.values(byState));
}

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

// Looks for a word in a test's id or message. It builds no string for each test, which would take most of the time.
function matcher(word) {
  const anywhere = new RegExp(literal(word), "i");
  const bySuite = new Map();
  function forNames(suite) {
    if (anywhere.test(suite)) return /^/;
    const forms = [literal(word)];
    for (let cut = 1; cut < word.length; cut++) {
      if (suite.toLowerCase().endsWith(word.slice(0, cut))) forms.push(`^${literal(word.slice(cut))}`);
    }
    return forms.length > 1 ? new RegExp(forms.join("|"), "i") : anywhere;
  }
  return ({ suite, name, message }) => {
    if (!bySuite.has(suite)) bySuite.set(suite, forNames(suite));
    return bySuite.get(suite).test(name) || (message !== undefined && anywhere.test(message));
  };
}

// Text only ever becomes a text node, so that a test's name can be no markup.
function add(parent, tag, className, content) {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  // A long id is best broken after its file and its class.
  content.replace(/[\u202a-\u202e\u2066-\u2069]/g, "?").split("::").forEach((piece, i) => {
    if (i) element.append("::", document.createElement("wbr"));
    element.append(piece);
  });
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
      add(cell, "code", "", test.suite + test.name);
      if (test.message) add(cell, "div", "dim", test.message);
    }
    const [from, to, all] = [start + 1, start + page.length, found.length].map((n) => n.toLocaleString("en"));
    status.textContent = page.length ? `${from}–${to} of ${all}` : "No test matches";
    previous.disabled = start === 0;
    next.disabled = start + PAGE >= found.length;
  }

  function filter() {
    const wanted = search.value.toLowerCase().split(/\s+/).filter(Boolean).map(matcher);
    const marks = select.value;
    found = tests.filter((test) => marks.includes(test.mark) && wanted.every((matches) => matches(test)));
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
