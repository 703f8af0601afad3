// Sorts, filters and pages the table. Only one page of rows is ever in the document.
"use strict";

// Items come least sure first. Item i has the id ids[i] and the cells rows[rowOf[i]].
const { ids, rowOf, rows } = JSON.parse(document.getElementById("table").textContent);
const section = document.getElementById("items");
const pageSize = Number(section.dataset.rowsAPage);
const [search, kind, body, counter, previous, next] = [
  "input", "select", "tbody", "[role=status]", "#previous", "#next",
].map((selector) => section.querySelector(selector));
const headings = [...section.querySelectorAll("th")];

const [ITEM, SIDE, STATUS, CHANCE] = [0, 1, 2, 3];
const RANKS = { below: 0, within: 1, above: 2, doubtful: 0, likely: 1, settled: 2 };
const everyItem = ids.map((_, item) => item);
const ascendingOrders = new Map([[CHANCE, everyItem]]);
let column = CHANCE;
let descending = false;
let lowerIds, matches, start;

function sortKey(cell) {
  if (cell === "unbounded") return -Number.MAX_VALUE;
  const key = RANKS[cell] ?? parseFloat(cell.replaceAll(",", ""));
  return Number.isNaN(key) ? Number.MAX_VALUE : key;
}

function comparison() {
  if (column === ITEM) {
    const { compare } = new Intl.Collator("en", { numeric: true });
    return (a, b) => compare(ids[a], ids[b]);
  }
  const keys = rows.map((cells) => sortKey(cells[column - 1]));
  return (a, b) => keys[rowOf[a]] - keys[rowOf[b]];
}

function sorted() {
  if (!ascendingOrders.has(column)) ascendingOrders.set(column, [...everyItem].sort(comparison()));
  const order = ascendingOrders.get(column);
  if (!descending) return order;
  // Empty cells stay at the end.
  const empty = (item) => column !== ITEM && rows[rowOf[item]][column - 1] === "";
  return order.filter((item) => !empty(item)).reverse().concat(order.filter(empty));
}

function select() {
  const text = search.value.trim().toLowerCase();
  if (text) lowerIds ??= ids.map((id) => id.toLowerCase());
  const wanted = rows.map((cells) => ["", cells[SIDE - 1], cells[STATUS - 1]].includes(kind.value));
  matches = sorted().filter((item) => wanted[rowOf[item]] && (!text || lowerIds[item].includes(text)));
  show(0);
}

function show(first) {
  start = first;
  const page = matches.slice(start, start + pageSize);
  body.replaceChildren();
  for (const item of page) {
    const cells = [ids[item], ...rows[rowOf[item]]];
    const row = body.insertRow();
    row.className = `${cells[SIDE]} ${cells[STATUS]}`;
    for (const cell of cells) row.insertCell().textContent = cell;
  }
  const [from, to, total] = [start + 1, start + page.length, matches.length].map((n) => n.toLocaleString("en"));
  counter.textContent = page.length ? `${from}–${to} of ${total}` : "No item matches.";
  previous.disabled = start === 0;
  next.disabled = start + pageSize >= matches.length;
}

headings.forEach((heading, clicked) => {
  heading.addEventListener("click", () => {
    descending = clicked === column && !descending;
    headings[column].removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    column = clicked;
    select();
  });
});
search.addEventListener("input", select);
kind.addEventListener("change", select);
previous.addEventListener("click", () => show(start - pageSize));
next.addEventListener("click", () => show(start + pageSize));
for (const controls of section.querySelectorAll(".controls")) controls.hidden = false;
select();
