"use strict";

const PAGE = 25;
const COLUMNS = [
  ["Layer"], ["Op"], ["Kind"], ["Ran on"],
  ["Time", quantity],
  ["p95", quantity],
  ["Share", (share) => `${share.toFixed(1)}%`],
  ["Change", (change) => `${change > 0 ? "+" : ""}${change.toFixed(0)}%`],
  ["Source"], ["Basis"],
];
const opened = new Map();

function opTable(section, { ops, unit }) {
  const [input, head, body, status, more] = ["input", "thead", "tbody", "[role=status]", ".more"].map(
    (selector) => section.querySelector(selector),
  );
  let column = 4, direction = -1, shown = PAGE;

  function compare(left, right) {
    const a = left[column], b = right[column];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (COLUMNS[column][1] ? a - b : a.localeCompare(b, "en", { numeric: true }));
  }

  function draw() {
    const wanted = input.value.trim().toLowerCase();
    const fits = (op) => op.some((value) => typeof value === "string" && value.toLowerCase().includes(wanted));
    const rows = ops.filter(fits).sort(compare);
    body.replaceChildren();
    for (const op of rows.slice(0, shown)) {
      const row = body.insertRow();
      op.forEach((value, index) => {
        row.insertCell().textContent = value === null ? "-" : COLUMNS[index][1]?.(value, unit) ?? value;
      });
    }
    [...head.rows[0].cells].forEach((cell, index) => {
      cell.setAttribute("aria-sort", index !== column ? "none" : direction > 0 ? "ascending" : "descending");
    });
    status.textContent = `${Math.min(shown, rows.length)} of ${rows.length} ops`;
    more.hidden = rows.length <= shown;
  }

  const titles = head.insertRow();
  COLUMNS.forEach(([title, numeric], index) => {
    const button = titles.appendChild(document.createElement("th")).appendChild(document.createElement("button"));
    button.textContent = title;
    button.onclick = () => {
      direction = index === column ? -direction : numeric ? -1 : 1;
      column = index;
      draw();
    };
  });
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

function reveal(hash) {
  const details = document.getElementById(hash.slice(1));
  if (details?.tagName === "DETAILS") details.open = true;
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
document.getElementById("theme").onclick = () => {
  const style = document.documentElement.style;
  style.colorScheme = (style.colorScheme ? style.colorScheme === "dark" : dark.matches) ? "light" : "dark";
  redraw();
};
document.addEventListener("toggle", (event) => fill(event.target), true);
document.addEventListener("click", ({ target }) => {
  if (target.closest(".cell")) reveal(target.closest(".cell").hash);
  if (target.matches(".flames button")) zoom(target);
  if (target.dataset.filter) {
    const input = target.closest("details").querySelector("input");
    input.value = target.dataset.filter;
    input.oninput();
    input.scrollIntoView({ block: "center" });
  }
});
reveal(location.hash);
document.querySelectorAll("details[open]").forEach(fill);
