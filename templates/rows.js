"use strict";
// Search, filters, sorting, links and printing for rows.html. Its sentences are in the page itself.
const form = document.getElementById("controls");
const list = document.getElementById("rows");
const status = document.getElementById("status");
const absent = JSON.parse(document.getElementById("absent").textContent);
const FILTERS = ["verdict", "side", "cohorts", "reasons"].filter((name) => form.elements[name]);
const verdicts = [...form.elements.verdict.options].map((option) => option.value);
const rows = [...list.children].map((element) => ({
  element,
  number: Number(element.id.slice("row-".length)),
  id: element.dataset.id.trim().toLowerCase(),
  output: Number(element.dataset.output),
}));
const ORDERS = {
  row: (row) => row.number,
  highest: (row) => -row.output,
  lowest: (row) => row.output,
  verdict: (row) => -verdicts.indexOf(row.element.dataset.verdict),
};
let openedBySearch = null;

// The ids of the rows that are not here are kept as digests: they can be tested, but not read off.
function crc32(text) {
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

// An id comes before a row's number, and both before a part of an id.
function search(query) {
  if (!query) return { found: rows };
  const [, prefix, digits] = query.match(/^(row\s*)?(\d+)$/) || [];
  const number = digits ? Number(digits) : NaN;
  const digest = crc32(query);
  const byId = rows.filter((row) => row.id === query);
  if (byId.length) return { found: byId };
  if (absent.leftOutIds.includes(digest)) return { found: [], why: "leftOut" };
  if (absent.otherIds?.includes(digest % absent.digestRange)) return { found: [], why: "otherId" };
  // Where ids are numbers too, another person's row must not pass for the one that was asked for.
  if (number < absent.dataRows && (prefix || !absent.idsAreNumbers)) {
    const why = absent.leftOutRows.includes(number) ? "leftOut" : "notAnalysed";
    return { found: rows.filter((row) => row.number === number), why };
  }
  if (!absent.hasIds) return { found: [], why: digits ? "notFound" : "noIds" };
  const why = absent.otherIds || prefix ? "notFound" : "unknown";
  return { found: rows.filter((row) => row.id.includes(query)), why, partly: true };
}

function update() {
  const query = form.elements.find.value.trim();
  const { found, why, partly } = search(query.toLowerCase());
  const wanted = FILTERS.map((name) => [name, form.elements[name].value]).filter(([, value]) => value);
  const passes = (row) => wanted.every(([name, value]) => row.element.dataset[name].split(" ").includes(value));
  const shown = new Set(found.filter(passes));
  for (const row of rows) {
    if (row.element.hidden === shown.has(row)) row.element.hidden = !shown.has(row);
  }
  if (openedBySearch) openedBySearch.open = false;
  openedBySearch = query && !partly && shown.size === 1 ? [...shown][0].element : null;
  if (openedBySearch) openedBySearch.open = true;

  let message = !found.length ? why : query && !shown.size ? "filtered" : "shown";
  if (partly && shown.size) message = "partly";
  const values = { shown: shown.size.toLocaleString("en"), query };
  status.textContent = status.dataset[message].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

function sort() {
  const key = ORDERS[form.elements.order.value];
  rows.sort((a, b) => key(a) - key(b) || a.number - b.number);
  list.append(...rows.map((row) => row.element));
}

function follow() {
  const [, number] = location.hash.match(/^#row-(\d+)$/) || [];
  if (!number) return;
  const element = document.getElementById(`row-${number}`);
  if (!element || element.hidden) {
    for (const name of FILTERS) form.elements[name].value = "";
    form.elements.find.value = element ? "" : `row ${number}`;
    update();
  }
  if (element) {
    element.open = true;
    element.querySelector("summary").focus();
    element.scrollIntoView();
  }
}

function addActions({ target }) {
  if (!target.open || target.querySelector(".actions")) return;
  const actions = document.getElementById("actions").content.cloneNode(true);
  actions.querySelector("a").href = `#${target.id}`;
  actions.querySelector("button").addEventListener("click", () => {
    target.classList.add("printing");
    print();
  });
  target.append(actions);
}

form.hidden = false;
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => (target.name === "order" ? sort() : update()));
list.addEventListener("toggle", addActions, true);
addEventListener("afterprint", () => document.querySelector(".printing")?.classList.remove("printing"));
addEventListener("hashchange", follow);
update();
follow();
