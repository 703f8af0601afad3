// Filters, sorts, pages and exports the table. On screen, only one page of rows is ever in the document.
"use strict";

// Items come least sure first. Item i has the id ids[i], and in each column the place rowOf[i].
// A feature has its own `codes` in place of rowOf.
const { ids, shown, rowOf, values, texts, features, badges, tickets, rowsAPage, mostPrinted } = JSON.parse(
  document.getElementById("table").textContent,
);
const section = document.getElementById("items");
const part = (selector) => section.querySelector(selector);
const [form, body, previous, next] = ["form", "tbody", "#previous", "#next"].map(part);
const fields = [...form.querySelectorAll("input, select")];
const headings = new Map([...section.querySelectorAll("th")].map((th) => [th.dataset.column, th]));

const LEAST_SURE = "p_correct";
const RANKS = { below: 0, within: 1, above: 2, unmeasured: 0, predicted: 1, doubtful: 2, likely: 3, settled: 4 };
const everyItem = ids.map((_, item) => item);
const ascendingOrders = new Map([[LEAST_SURE, everyItem]]);
const opened = new Set();
let column, descending, start, matches, lowerIds;
let printing = false;

const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const headingOf = (name) => headings.get(name).firstChild.textContent;
const textOf = (name, item) => features[name]?.texts[features[name].codes[item]] ?? texts[name]?.[rowOf[item]];
const chosen = (name) => form.elements[name]?.value ?? "";
const folded = (text) => text.normalize().toLowerCase();

// Choosing the rows.

function comparison() {
  if (column === "item") {
    const { compare } = new Intl.Collator("en", { numeric: true });
    return (a, b) => compare(ids[a], ids[b]);
  }
  if (column in features) return (a, b) => features[column].codes[a] - features[column].codes[b];
  const keys = values[column].map((value) => RANKS[value] ?? value ?? -Number.MAX_VALUE);
  return (a, b) => keys[rowOf[a]] - keys[rowOf[b]];
}

function toFront(items, test) {
  return items.filter(test).concat(items.filter((item) => !test(item)));
}

function select() {
  if (!ascendingOrders.has(column)) ascendingOrders.set(column, [...everyItem].sort(comparison()));
  const [side, status, mark] = ["side", "status", "show"].map(chosen);
  const text = folded(chosen("search").trim());
  if (text) lowerIds ??= ids.map((id, item) => folded((shown[item] ?? id).trim()));
  matches = ascendingOrders.get(column).filter((item) => {
    const row = rowOf[item];
    return (
      (!side || values.side[row] === side) &&
      (!status || values.status[row] === status) &&
      (!mark || values[mark]?.[row]) &&
      (!text || lowerIds[item].includes(text))
    );
  });
  if (descending) matches.reverse();
  if (column !== "item") matches = toFront(matches, (item) => textOf(column, item) !== "");
  if (text) matches = toFront(matches, (item) => lowerIds[item] === text);
}

// Drawing them. Users' text only ever goes into textContent.

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

// A long id may wrap after a separator, and between the words of a name in camel case.
function addId(parent, id) {
  const words = id.length < 16 ? [id] : id.split(/(?<=[./:_$#,(\[\\])(?=[\p{L}\[])|(?<=[a-z\d])(?=[A-Z][a-z])/u);
  parent.append(...words.flatMap((word) => [document.createElement("wbr"), word]).slice(1));
}

function itemRow(parent, item) {
  const row = rowOf[item];
  const tr = add(parent, "tr", `${values.side[row] ?? ""} ${values.status[row]}`);
  for (const name of headings.keys()) {
    const text = name === "item" ? "" : textOf(name, item) || (name === "side" ? "not measured" : "–");
    add(tr, "td", "", text).dataset.column = name;
  }
  const name = add(tr.firstChild, printing ? "span" : "button");
  addId(name, shown[item] ?? ids[item]);
  for (const [mark, label] of Object.entries(badges)) {
    if (values[mark][row]) add(tr.firstChild, "span", "badge", label);
  }
  if (values.status[row] === "predicted") add(tr.firstChild, "span", "badge narrow", "predicted");
  if (opened.has(item)) detailRow(parent, item);
  if (printing) return;
  name.ariaExpanded = opened.has(item);
  tr.addEventListener("click", (event) => {
    // Dragging over a row to copy its text is no click.
    if (event.detail && !getSelection().isCollapsed && tr.contains(getSelection().anchorNode)) return;
    if (opened.delete(item)) tr.nextSibling.remove();
    else tr.after(detailRow(parent, item)), opened.add(item);
    name.ariaExpanded = opened.has(item);
  });
}

function detailRow(parent, item) {
  const tr = add(parent, "tr", "detail");
  const cell = add(tr, "td");
  cell.colSpan = [...headings.values()].filter((th) => printing || th.offsetWidth).length;
  const facts = [...headings.keys()].filter((name) => textOf(name, item));
  add(cell, "p", "narrow", facts.map((name) => `${headingOf(name)}: ${textOf(name, item)}`).join(" · "));
  const { lines, more, cost } = tickets[item] ?? {};
  if (!lines) {
    add(cell, "p", "quiet", "This study is large, so the page leaves out this item's values. “cutline show” has them.");
    return tr;
  }
  if (!lines.length) add(cell, "p", "quiet", "It has no value yet.");
  const list = add(cell, "ul");
  for (const [count, what, rater, note] of lines) {
    const line = add(list, "li", note ? "noted" : "");
    add(line, "b", "", what);
    add(line, "span", "quiet", (count > 1 ? ` × ${whole(count)}` : "") + (rater && ` by ${rater}`));
    if (note) add(line, "pre", "", note);
  }
  if (more) add(cell, "p", "quiet", `Left out, from all through the range: ${counted(more, "more ticket")}. “cutline show” has them.`);
  if (cost) add(cell, "p", "quiet", `Spent on it: ${cost}`);
  return tr;
}

function description(rows) {
  const filters = fields
    .filter((field) => field.value.trim())
    .map((field) => field.selectedOptions?.[0].text.toLowerCase() ?? `id contains “${field.value.trim()}”`);
  const which = filters.length ? `${whole(matches.length)} of ${counted(ids.length, "item")}: ${filters.join(", ")}` : `All ${counted(ids.length, "item")}`;
  const cut = rows < matches.length ? ` Only the first ${whole(rows)} are printed; the CSV has them all.` : "";
  return `${which}. By ${headingOf(column).toLowerCase()}, ${descending ? "descending" : "ascending"}.${cut}`;
}

function draw() {
  const page = printing ? matches.slice(0, mostPrinted) : matches.slice(start, start + rowsAPage);
  const rows = document.createDocumentFragment();
  for (const item of page) itemRow(rows, item);
  body.replaceChildren(rows);
  for (const [name, th] of headings) th.ariaSort = name !== column ? null : descending ? "descending" : "ascending";
  part("tr.paper td").textContent = description(page.length);
  part("[role=status]").textContent = page.length
    ? `${whole(start + 1)}–${whole(Math.min(start + rowsAPage, matches.length))} of ${whole(matches.length)}`
    : "No item matches.";
  part("#taken").textContent = "";
  // A button that is really disabled would lose the keyboard's focus.
  previous.ariaDisabled = start === 0;
  next.ariaDisabled = start + rowsAPage >= matches.length;
}

// The address holds the view, so that it survives a reload, and links on the page can set it.

function show(first) {
  start = first;
  draw();
  const view = new URLSearchParams(fields.filter((field) => field.value).map((field) => [field.name, field.value]));
  if (column !== LEAST_SURE || descending) view.set("sort", (descending ? "-" : "") + column);
  if (start) view.set("page", start / rowsAPage + 1);
  history.replaceState(null, "", `#${view}`);
}

// The buttons are under the table, so the new page's first row may be out of sight.
function turnTo(first) {
  show(first);
  if (part("table").getBoundingClientRect().top < 0) part("table").scrollIntoView();
}

function refresh() {
  select();
  show(0);
}

function restore(hash) {
  const view = new URLSearchParams(hash.slice(1));
  const item = parseInt(view.get("item"));
  if (item in ids) view.set("search", shown[item] ?? ids[item]), opened.add(item);
  for (const field of fields) {
    field.value = view.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.value = "";
  }
  const sort = view.get("sort") ?? "";
  descending = sort.startsWith("-");
  column = [...headings.keys()].find((name) => name === sort.slice(descending)) ?? LEAST_SURE;
  select();
  const pages = Math.ceil(matches.length / rowsAPage);
  start = rowsAPage * Math.max(Math.min(parseInt(view.get("page")) || 1, pages) - 1, 0);
  draw();
}

// Taking rows away. As in cutline's own files, text that a spreadsheet might run goes behind an apostrophe.

function asText(id) {
  return /^'*[=+\-@\s\x1c-\x1f\x85]|[^\S\ufeff]$|[\x1c-\x1f\x85]$/.test(id) && !/^-\d+$/.test(id) ? `'${id}` : id;
}

function quoted(text, special) {
  return special.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function exported(separator) {
  const [columns, cells] = [Object.values(values), []];
  const field = (value) => (typeof value === "number" ? value : quoted(asText(value), /[",;|\t\r\n]/));
  const own = Object.values(features);
  const lines = matches.map((item) => {
    const row = rowOf[item];
    cells[row] ??= columns.map((each) => each[row]).join(separator);
    return [field(ids[item]), cells[row], ...own.map((each) => field(each.values[each.codes[item]]))].join(separator);
  });
  const header = ["item", ...Object.keys(values), ...own.map((each) => each.name)].map(field);
  return [header.join(separator), ...lines, ""].join("\r\n");
}

async function copy(text, noun) {
  try {
    await navigator.clipboard.writeText(text);
    part("#taken").textContent = `Copied ${counted(matches.length, noun)}.`;
  } catch {
    part("#taken").textContent = "The browser doesn't let this page copy. Download the CSV instead.";
  }
}

function download() {
  // The byte order mark tells Excel that the file is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", exported(",")], { type: "text/csv" }));
  const name = `${document.getElementById("title").textContent}-items.csv`;
  Object.assign(document.createElement("a"), { href, download: name }).click();
  part("#taken").textContent = `Downloaded ${counted(matches.length, "row")}.`;
}

function setPrinting(on) {
  if (on === printing) return;
  printing = on;
  draw();
}

const onClick = (element, action) => element.addEventListener("click", action);
for (const [name, th] of headings) {
  onClick(th, () => {
    descending = name === column && !descending;
    column = name;
    refresh();
  });
}
for (const link of document.querySelectorAll("a[href^='#']")) {
  onClick(link, (event) => {
    event.preventDefault();
    // Back then returns to the link.
    history.pushState(null, "", link.hash);
    restore(link.hash);
    show(start);
    section.scrollIntoView();
    (body.querySelector("button") ?? fields[0]).focus({ preventScroll: true });
  });
}
onClick(previous, () => start > 0 && turnTo(start - rowsAPage));
onClick(next, () => start + rowsAPage < matches.length && turnTo(start + rowsAPage));
onClick(part("#copy-ids"), () => copy(matches.map((item) => quoted(asText(ids[item]), /^"|[\t\r\n]/)).join("\n"), "id"));
onClick(part("#copy-rows"), () => copy(exported("\t"), "row"));
onClick(part("#download"), download);
form.addEventListener("input", refresh);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => {
  for (const field of fields) field.value = "";
  refresh();
});
addEventListener("hashchange", () => restore(location.hash));
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", (event) => setPrinting(event.matches));
for (const controls of section.querySelectorAll(".controls")) controls.hidden = false;
restore(location.hash);
