"use strict";

const PAGE = 25;
const COLUMNS = [
  { key: "layer", title: "Layer" },
  { key: "op", title: "Op" },
  { key: "phase", title: "Phase" },
  { key: "kind", title: "Kind" },
  { key: "place", title: "Ran on" },
  { key: "time", title: "Time", show: quantity },
  { key: "p95", title: "p95", show: quantity },
  { key: "share", title: "Share", show: (share) => `${share.toFixed(1)}%` },
  // A tiny op that doubled matters less than a large one that is new.
  { key: "change", title: "Change", by: "gained", show: (own) => (own === "new" ? own : percent(own / 100)) },
  { key: "source", title: "Source" },
  { key: "basis", title: "Basis" },
];
const opened = new Map();

// Every word has to be in some cell, and every name in quotes has to be a whole cell.
function filterFor(text) {
  const terms = [...text.toLowerCase().matchAll(/"([^"]*)"|\S+/g)];
  return (op) => {
    const cells = Object.values(op).filter((own) => typeof own === "string").map((own) => own.toLowerCase());
    return cells.includes(text.toLowerCase().slice(1, -1)) && /^".*"$/s.test(text)
      || terms.every(([word, exact]) => cells.some((cell) => (exact ? cell === exact : cell.includes(word))));
  };
}

function opTable(section, { ops, unit }) {
  const [input, head, body, status, more] = ["input", "thead", "tbody", "[role=status]", ".more"].map(
    (selector) => section.querySelector(selector),
  );
  const columns = COLUMNS.filter(({ key }) => key === "layer" || ops.some((op) => key in op));
  let sorted = COLUMNS.find(({ key }) => key === "time"), direction = -1, shown = PAGE;

  function compare(left, right) {
    const [a, b] = [left, right].map((op) => op[sorted.by ?? sorted.key]);
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return direction * (sorted.show ? a - b : a.localeCompare(b, "en", { numeric: true }));
  }

  function draw() {
    const rows = ops.filter(filterFor(input.value.trim())).sort(compare);
    body.replaceChildren();
    for (const op of rows.slice(0, shown)) {
      const row = body.insertRow();
      for (const { key, title, show } of columns) {
        const cell = row.insertCell();
        Object.assign(cell.dataset, { title, key });
        cell.classList.toggle("absent", !(key in op));
        const holder = key === "layer" && op.layer ? cell.appendChild(document.createElement("a")) : cell;
        if (holder !== cell) holder.href = `#${section.closest("details").id}/${encodeURIComponent(op.layer.toWellFormed())}`;
        holder.textContent = key in op ? show?.(op[key], unit) ?? op[key] : "-";
      }
    }
    [...head.rows[0].cells].forEach((cell, index) => {
      cell.setAttribute("aria-sort", columns[index] !== sorted ? "none" : direction > 0 ? "ascending" : "descending");
    });
    const sum = rows.filter((op) => op.inner).reduce((total, op) => total + (op.time ?? 0), 0);
    status.textContent = `${Math.min(shown, rows.length)} of ${rows.length} ops. The innermost take ${quantity(sum, unit)} in all.`;
    more.hidden = rows.length <= shown;
  }

  const titles = head.insertRow();
  for (const column of columns) {
    const button = titles.appendChild(document.createElement("th")).appendChild(document.createElement("button"));
    button.textContent = column.title;
    button.onclick = () => {
      direction = column === sorted ? -direction : column.show ? -1 : 1;
      sorted = column;
      draw();
    };
  }
  input.oninput = draw;
  more.onclick = () => {
    shown *= 4;
    draw();
  };
  draw();
}

// A suite can have hundreds of results, so each is drawn when it is first opened.
function fill(details) {
  const script = details.querySelector("script");
  if (!details.open || !script || opened.has(details)) return;
  opened.set(details, JSON.parse(script.textContent));
  opTable(details.querySelector(".ops"), opened.get(details));
  drawCharts(details, opened.get(details));
}

function filter(details, text) {
  const input = details.querySelector("input");
  input.value = text;
  input.oninput();
  input.focus({ preventScroll: true });
  input.scrollIntoView({ block: "center" });
}

// An address is #result, or #result/layer.
function reveal() {
  const [id, layer] = location.hash.slice(1).split("/");
  const details = document.getElementById(id);
  if (details?.tagName !== "DETAILS") return;
  details.open = true;
  fill(details);
  if (layer && opened.has(details)) return filter(details, `"${new URLSearchParams(`=${layer}`).get("")}"`);
  details.querySelector("summary").focus({ preventScroll: true });
  details.scrollIntoView();
}

function zoom(frame) {
  const { left, width } = frame.dataset;
  for (const other of frame.parentElement.children) {
    const start = Math.max(0, (100 * (other.dataset.left - left)) / width);
    const end = Math.min(100, (100 * (other.dataset.left - left + Number(other.dataset.width))) / width);
    other.hidden = end - start < 1e-6;
    Object.assign(other.style, { left: `${start}%`, width: `${end - start}%` });
  }
}

function redraw() {
  opened.forEach((data, details) => drawCharts(details, data));
}

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = redraw;
const style = document.documentElement.style;
// A report in a sandboxed frame, as CI services show it, has no storage.
function storage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}
style.colorScheme = storage((own) => own.getItem("edgeperf-theme")) ?? "";
document.getElementById("theme").onclick = () => {
  style.colorScheme = (style.colorScheme ? style.colorScheme === "dark" : dark.matches) ? "light" : "dark";
  storage((own) => own.setItem("edgeperf-theme", style.colorScheme));
  redraw();
};
document.addEventListener("toggle", (event) => fill(event.target), true);
document.addEventListener("click", ({ target }) => {
  const heading = target.closest(".result > summary");
  if (heading && !heading.parentElement.open) history.replaceState(null, "", `#${heading.parentElement.id}`);
  if (target.closest("a")?.hash === location.hash) reveal();
  if (target.matches(".flames button")) zoom(target);
  if (target.dataset.filter) filter(target.closest("details"), target.dataset.filter);
});
addEventListener("hashchange", reveal);
document.querySelectorAll("details[open]").forEach(fill);
reveal();
