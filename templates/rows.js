// Shows the list or the card that the address of rows.html asks for. Every control only changes the address.
// The sentences are in the page, under #words.

// A longer list would be slow to lay out. The download has every row.
const LINES_AT_ONCE = 100;
const MOST_PRINTED = 5000;
const FILTERS = ["decision", "reason", "verdict", "group"];

const element = (id) => document.getElementById(id);
const form = document.querySelector("form");
const selects = [...form.querySelectorAll("select")];
for (const option of form.querySelectorAll("option")) option.value = decodeURIComponent(option.value);
const headings = [...element("list").querySelectorAll("th")];
const grouped = (number) => number.toLocaleString("en");
const fold = (text) => text.trim().normalize().toLowerCase();

async function decompress(holder) {
  const base64 = (holder.content ?? holder).textContent.split(",")[1];
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

const columns = JSON.parse(await decompress(element("columns")));
const markup = (await decompress(element("cards"))).split("<!--card-->").slice(1);
const cards = new Map(columns.withCards.map((number, position) => [number, markup[position]]));
const hasIds = columns.id.length > 0;
const rows = columns.row.map((number, line) => ({
  number,
  id: columns.id[line] ?? "",
  foldedId: fold(columns.id[line] ?? ""),
  prediction: columns.prediction[line],
  output: columns.output[line],
  decision: columns.decision[line],
  ...columns.analysed[number],
}));

function say(name, values = {}) {
  const sentence = element("words").content.getElementById(name).textContent.replace(/\s+/g, " ").trim();
  return sentence.replace(/\{(\w+)\}/g, (whole, key) => values[key] ?? whole);
}

// The reader's words for a stored value are those of its option in a filter.
const labels = new Map(
  selects.map((select) => [select.name, new Map([...select.options].map((option) => [option.value, option.text]))]),
);
const CELLS = {
  name: (row) => row.id || say("row", { row: row.number }),
  decision: (row) => labels.get("decision")?.get(row.decision),
  output: (row) => row.output,
  reason: (row) => (row.reason ? labels.get("reason").get(row.reason) : row.reason === "" ? say("noReason") : ""),
  verdict: (row) => (row.verdict ? labels.get("verdict").get(row.verdict) : say("notAnalysed")),
};

// Searching

// Where there are ids, a bare number is never taken for a row's number, which would be someone else's.
function search(query) {
  const wanted = fold(query);
  if (!wanted) return { found: rows };
  const exact = rows.filter((row) => row.foldedId === wanted);
  if (exact.length) return { found: exact, isExact: true };
  const number = wanted.match(hasIds ? /^row (0|[1-9]\d*)$/ : /^(?:row )?(0|[1-9]\d*)$/)?.[1];
  if (number) return { found: rows.filter((row) => row.number === Number(number)), isExact: true };
  return { found: rows.filter((row) => row.foldedId.includes(wanted)), isExact: false };
}

// An id in the address decides. The row's number only tells apart rows that share that id.
function linkedRows(address) {
  const hasNumber = (row) => String(row.number) === address.get("row");
  if (!address.get("id")) return rows.filter(hasNumber);
  const withId = rows.filter((row) => row.id === address.get("id"));
  return withId.length > 1 && withId.some(hasNumber) ? withId.filter(hasNumber) : withId;
}

// The address

function listAddress() {
  return new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
}

const idCounts = new Map();
for (const { id } of rows) idCounts.set(id, (idCounts.get(id) ?? 0) + 1);

function cardAddress(row) {
  const address = listAddress();
  if (row.id) address.set("id", row.id);
  if (!row.id || idCounts.get(row.id) > 1) address.set("row", row.number);
  return `#${address}`;
}

// The list

let listed = [];
let lineCount = LINES_AT_ONCE;
let listedAddress = null;
let openedRow = null;

function updateList() {
  const query = form.elements.find.value.trim();
  const { found, isExact } = search(query);
  const passes = (row, [name, value]) => (name === "group" ? row.groups?.includes(value) : row[name] === value);
  const filters = [...listAddress()].filter(([name]) => FILTERS.includes(name));
  const decided = found.filter((row) => filters.every((filter) => filter[0] !== "decision" || passes(row, filter)));
  listed = decided.filter((row) => filters.every((filter) => passes(row, filter)));
  // Only the decision is known of a row that was not analysed.
  const unknown = filters.some(([name]) => name !== "decision") ? decided.filter((row) => !row.verdict).length : 0;
  const direction = { highest: -1, lowest: 1 }[form.elements.order.value];
  if (direction) listed.sort((first, second) => direction * (first.prediction - second.prediction));

  let message = query || filters.length ? "matching" : "all";
  if (query && !found.length) message = hasIds || isExact ? "missing" : "noIds";
  else if (query && !listed.length) message = "filtered";
  else if (query && !isExact) message = "partly";
  const caveat = unknown ? say("analysedOnly", { count: grouped(unknown) }) : "";
  element("status").textContent = `${say(message, { query, count: grouped(listed.length) })} ${caveat}`.trim();
  element("filters").textContent = [...form.elements]
    .filter((control) => control.value)
    .map(({ name, value, labels: [label] }) => `${label.firstChild.textContent}: ${labels.get(name)?.get(value) ?? value}`)
    .join(" · ");
}

function drawList(count) {
  const lines = listed.slice(0, count).map((row) => {
    const line = document.createElement("tr");
    line.dataset.row = row.number;
    for (const { dataset: { column } } of headings) {
      const cell = line.insertCell();
      cell.dataset.column = column;
      if (column !== "name") cell.textContent = CELLS[column](row);
      else cell.append(Object.assign(document.createElement("a"), { href: cardAddress(row), text: CELLS.name(row) }));
    }
    return line;
  });
  element("list").querySelector("tbody").replaceChildren(...lines);
  element("list").hidden = !listed.length;
  element("more").hidden = listed.length <= count;
  element("more").firstChild.textContent = say("shown", { shown: grouped(count), count: grouped(listed.length) });
}

function download() {
  // A spreadsheet would run a text that starts like a formula, so it gets a leading apostrophe.
  const quoted = (text) => `"${text.replace(/^(?![-+]?\d+\.?\d*$)(?=\s*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
  const cell = { name: (row) => quoted(row.id), output: (row) => row.prediction };
  const kept = headings.filter((heading) => hasIds || heading.dataset.column !== "name");
  const getters = kept.map(({ dataset: { column } }) => cell[column] ?? ((row) => quoted(CELLS[column](row))));
  const lines = [
    ["row", ...kept.map((heading) => quoted(heading.textContent))],
    ...listed.map((row) => [row.number, ...getters.map((get) => get(row))]),
  ];
  const file = new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "listed_rows.csv" }).click();
}

// The card

function drawCard(row) {
  element("key").hidden = !cards.has(row.number);
  if (cards.has(row.number)) {
    element("card").innerHTML = cards.get(row.number);
    return;
  }
  const values = { id: row.id, row: row.number, decision: CELLS.decision(row), output: row.output };
  const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const part = (tag, name) => make(tag, say(name, values));
  const card = Object.assign(make("article", ""), { className: "card" });
  card.append(part("h2", row.id ? "title" : "row"), part("p", "outcome"));
  if (row.number in columns.notices) {
    const reasons = make("ol", "");
    reasons.append(...columns.notices[row.number].map((code) => make("li", code)));
    card.append(part("p", "notice"), reasons);
  }
  card.append(part("p", row.verdict ? "noRoom" : "noAnalysis"));
  element("card").replaceChildren(card);
}

function showAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const isOffered = (name) => !address.get(name) || labels.get(name)?.has(address.get(name));
  for (const control of form.elements) {
    const value = control.name === "find" || isOffered(control.name) ? (address.get(control.name) ?? "") : "";
    if (control.value !== value) control.value = value;
  }
  if (listedAddress !== `${listAddress()}`) lineCount = LINES_AT_ONCE;
  listedAddress = `${listAddress()}`;
  updateList();
  if (!FILTERS.every(isOffered)) element("status").append(` ${say("unknownFilter")}`);

  const query = address.get("id") || (address.get("row") && say("row", { row: address.get("row") }));
  const linked = query ? linkedRows(address) : [];
  if (query && linked.length !== 1) {
    listed = linked;
    const message = linked.length ? "shared" : address.get("id") && !hasIds ? "noIds" : "missing";
    element("status").textContent = say(message, { query, count: grouped(linked.length) });
  }
  drawList(lineCount);

  const closedRow = openedRow;
  openedRow = linked.length === 1 ? linked[0] : null;
  element("lookup").hidden = Boolean(openedRow);
  element("opened").hidden = !openedRow;
  if (openedRow) {
    drawCard(openedRow);
    element("back").href = `#${listedAddress}`;
    element("opened").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (closedRow) {
    element("list").querySelector(`[data-row="${closedRow.number}"] a`)?.focus();
  }
}

form.addEventListener("input", ({ target }) => {
  // Further letters of one search do not each become a step for the Back button.
  const isTyping = target.name === "find" && new URLSearchParams(location.hash.slice(1)).has("find");
  if (isTyping && target.value) location.replace(`#${listAddress()}`);
  else location.hash = listAddress();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { found, isExact } = search(form.elements.find.value);
  if (isExact && found.length === 1) location.hash = cardAddress(found[0]);
});
element("more").lastChild.addEventListener("click", () => drawList((lineCount += LINES_AT_ONCE)));
element("download").addEventListener("click", download);
for (const button of document.querySelectorAll(".print")) button.addEventListener("click", () => print());
addEventListener("beforeprint", () => openedRow || drawList(MOST_PRINTED));
addEventListener("afterprint", () => drawList(lineCount));
addEventListener("hashchange", showAddress);
form.hidden = false;
showAddress();
