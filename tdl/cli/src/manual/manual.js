// The manual's page. Data arrives through scripts that call `receive`, and only ever becomes text nodes.
"use strict";

const RESULTS_AT_ONCE = 150;
const byId = (id) => document.getElementById(id);

const requests = new Map();

function receive(name, value) {
  requests.get(name).resolve(value);
}

function load(name) {
  if (!requests.has(name)) {
    const request = {};
    request.promise = new Promise((resolve, reject) => {
      request.resolve = resolve;
      const onerror = () => reject(new Error(`data/${name}.js is missing`));
      document.head.append(element("script", { src: `data/${name}.js`, onerror }));
    });
    requests.set(name, request);
  }
  return requests.get(name).promise;
}

/** An element with these properties. A child is a node, a string, an array of them, or falsy for none. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat(2)) if (child) made.append(child);
  return made;
}

const faint = (...children) => element("p", { className: "faint" }, children);
const code = (text) => element("pre", {}, text);
const section = (title, children) => children.length > 0 && element("section", {}, element("h3", {}, title), children);

let manual, instructions;

// Search.

function matches() {
  const query = byId("search").value.trim().toLowerCase();
  const words = query.split(/\s+/);
  const processor = byId("processor").value;
  const exact = [], leading = [], others = [];
  for (const entry of instructions.values()) {
    if ((processor && !entry.processors.has(processor)) || !words.every((word) => entry.text.includes(word))) continue;
    const rank = entry.keys.includes(query) ? exact : entry.keys.some((key) => key.startsWith(query)) ? leading : others;
    rank.push(entry);
  }
  return exact.concat(leading, others);
}

function search() {
  const found = matches();
  byId("count").textContent = `${found.length} of ${instructions.size} instructions`;
  byId("results").replaceChildren();
  byId("results").scrollTop = 0;
  appendResults(found, 0);
}

function appendResults(found, start) {
  const list = byId("results"), end = start + RESULTS_AT_ONCE;
  for (const { name, mnemonic } of found.slice(start, end)) {
    const link = element("a", { href: `#instruction/${encodeURIComponent(name)}` }, name, element("span", {}, mnemonic));
    list.append(element("li", {}, link));
  }
  if (end < found.length) {
    const onclick = () => {
      list.lastChild.remove();
      appendResults(found, end);
      list.children[end].firstChild.focus();
    };
    list.append(element("li", {}, element("button", { type: "button", onclick }, "Show more")));
  }
  markCurrent();
}

function markCurrent() {
  for (const link of byId("results").querySelectorAll("a")) link.ariaCurrent = link.hash === location.hash ? "page" : null;
}

function onKey(event) {
  const stops = [byId("search"), ...byId("results").querySelectorAll("a, button")];
  const position = stops.indexOf(document.activeElement);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && position !== 0) byId("search").select();
  else if (step && position >= 0) stops[position + step]?.focus();
  else return;
  event.preventDefault();
}

// Pages.

function sourceLink(file, line) {
  return element("a", { href: `#source/${file}/${line}` }, `${manual.files[file].split(/[\\/]/).pop()}:${line}`);
}

const placeLink = ({ file, line }) => sourceLink(manual.files.indexOf(file), line);
const processorNames = (names) => (names.length === manual.processors.length ? "all processors" : names.join(" ") || "no processor");

function diagram(runs) {
  const boxes = runs.map(({ high, low, kind, text }) => {
    const numbers = element("small", {}, (high === low ? [high] : [high, low]).map((bit) => element("div", {}, `${bit}`)));
    return element("div", { className: kind, style: `flex: ${high - low + 1} 1 0` }, numbers, element("span", {}, text));
  });
  const ariaLabel = runs.map(({ high, low, text }) => `bits ${high} to ${low}: ${text}`).join("; ");
  return element("div", { className: "bits", role: "img", ariaLabel }, boxes);
}

function encoding({ when, processors, syntax, rows }) {
  const heading = when.length > 0 && element("p", {}, when.join(", "), element("span", { className: "faint" }, ` ${processorNames(processors)}`));
  return element("div", { className: "encoding" }, heading, syntax && code(syntax), element("div", { className: "scroll" }, rows.map(diagram)));
}

function pattern({ rule, location, complexity, predicates, proof }) {
  const status = proof && element("span", { className: proof.split(/\W/)[0] }, ` · ${proof}`);
  const condition = predicates.length > 0 && ` · if ${predicates.join(", ")}`;
  return element("div", { className: "pattern" }, code(rule), faint(placeLink(location), ` · complexity ${complexity}`, condition, status));
}

function operandTable(operands) {
  const cells = ({ name, type, is_output, notes }) => [is_output ? "out" : "in", `$${name}`, type, notes.join(", ")];
  const rows = operands.map((operand) => element("tr", {}, cells(operand).map((text) => element("td", {}, text))));
  return rows.length > 0 ? [element("div", { className: "scroll" }, element("table", { className: "operands" }, rows))] : [];
}

async function instructionPage(name) {
  const entry = instructions.get(name);
  if (!entry) throw new Error(`There is no instruction ${name}.`);
  const facts = (await load(`instructions-${Math.floor(entry.number / manual.chunk)}`))[entry.number % manual.chunk];
  const processor = byId("processor").value;
  const encodings = facts.encodings.filter(({ processors }) => !entry.processors.has(processor) || processors.includes(processor));
  const listed = (title, words) => words.length > 0 && element("p", {}, `${title}: `, element("code", {}, words.join(", ")));
  const properties = [listed("Requires", facts.predicates), listed("Flags", facts.flags), listed("Uses", facts.uses), listed("Defines", facts.defs)];
  return [
    element("h2", {}, name),
    faint(placeLink(facts.location), manual.processors.length > 0 && ` · ${processorNames(facts.processors)}`),
    facts.doc && element("p", {}, facts.doc),
    section("Syntax", [facts.syntax, ...facts.aliases].filter(Boolean).map(code)),
    section("Encoding", encodings.map(encoding)),
    section("Operands", operandTable(facts.operands)),
    section("Properties", properties.filter(Boolean)),
    section("Meaning", facts.meaning.map(code)),
    section("Patterns", facts.patterns.map(pattern)),
  ];
}

function treeItem({ text, link, children, file }) {
  const label = [text, link && sourceLink(...link)];
  if (!children && !file) return element("li", {}, label);
  const details = element("details", {}, element("summary", {}, label));
  const unfold = async () => details.append(element("ul", {}, (children ?? (await load(file))).map(treeItem)));
  details.addEventListener("toggle", unfold, { once: true });
  return element("li", {}, details);
}

async function treePage(name) {
  if (!["matcher", "decoder"].includes(name)) throw new Error(`There is no table ${name}.`);
  const nodes = await load(name);
  return [element("h2", {}, `The ${name}`), nodes.length > 0 ? element("ul", { className: "tree" }, nodes.map(treeItem)) : faint("It is empty.")];
}

async function sourcePage(file, marked) {
  const lines = (await load(`source-${Number(file)}`)).split("\n");
  const items = lines.map((line, index) => element("li", { className: index + 1 === Number(marked) ? "marked" : "" }, line || " "));
  return [element("h2", {}, manual.files[file]), element("ol", { className: "source" }, items)];
}

function homePage() {
  const files = manual.files.map((name, file) => element("p", {}, element("a", { href: `#source/${file}` }, name)));
  const keys = faint("Press / to search, the arrow keys to move through the results, and Enter to open one.");
  return [element("h2", {}, manual.name), manual.doc && element("p", {}, manual.doc), keys, section("Source", files)];
}

async function route() {
  const hash = location.hash;
  const pages = new Map([["instruction", instructionPage], ["tree", treePage], ["source", sourcePage]]);
  let content;
  try {
    const [page, ...parts] = hash.slice(1).split("/").map(decodeURIComponent);
    content = await (pages.get(page) ?? homePage)(...parts);
  } catch (error) {
    content = [element("p", {}, error.message)];
  }
  if (hash !== location.hash) return;
  byId("main").replaceChildren(...content.filter(Boolean));
  byId("main").scrollTop = 0;
  byId("main").querySelector(".marked")?.scrollIntoView({ block: "center" });
  markCurrent();
}

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

async function start() {
  const [overview, processorLists, entries] = await load("index");
  const processorSets = processorLists.map((names) => new Set(names));
  manual = overview;
  instructions = new Map(entries.map(([name, mnemonic, summary, set], number) => {
    const keys = [name.toLowerCase(), mnemonic.toLowerCase()];
    return [name, { name, mnemonic, number, keys, text: `${keys.join(" ")} ${summary.toLowerCase()}`, processors: processorSets[set] }];
  }));
  document.title = byId("title").textContent = `${manual.name} instructions`;
  byId("processor").append(...manual.processors.map((name) => element("option", { value: name }, name)));
  byId("search").addEventListener("input", search);
  byId("processor").addEventListener("change", () => (search(), route()));
  byId("form").addEventListener("submit", (event) => (event.preventDefault(), byId("results").querySelector("a")?.click()));
  byId("theme").addEventListener("click", switchTheme);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", route);
  search();
  await route();
}

start();
