// What the page does when a result is opened, a link is followed or the theme changes.
"use strict";

const THEME_KEY = "edgeperf-theme";
// In percent. A frame that is narrower after a zoom lies outside the one that was clicked.
const NARROWEST_FRAME = 1e-6;

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
// From the <details> of each result that has been drawn to its { data, opTable }.
const drawnResults = new Map();

/** Draw a result when it is first opened, as a suite can have hundreds. */
function drawIfOpen(details) {
  const script = details.querySelector("script");
  if (!details.open || !script || drawnResults.has(details)) return;
  const data = JSON.parse(script.textContent);
  drawnResults.set(details, { data, opTable: new OpTable(details, data) });
  drawCharts(details, data);
}

function redrawCharts() {
  for (const [details, { data }] of drawnResults) drawCharts(details, data);
}

/** Decode a part of an address. Unlike decodeURIComponent(), this takes a malformed one. */
function decodeAddressPart(part) {
  return new URLSearchParams(`part=${part}`).get("part");
}

/** Open what the address names, which is #result or #result/layer. */
function followAddress() {
  const [anchor, layer] = location.hash.slice(1).split("/");
  const details = document.getElementById(anchor);
  if (details?.tagName !== "DETAILS") return;
  details.open = true;
  drawIfOpen(details);
  if (layer && drawnResults.has(details)) {
    drawnResults.get(details).opTable.filterBy(`"${decodeAddressPart(layer)}"`);
  } else {
    details.querySelector("summary").focus({ preventScroll: true });
    details.scrollIntoView();
  }
}

/** Stretch a flame graph so that one frame fills its width. */
function zoomTo(chosenFrame) {
  const viewLeft = Number(chosenFrame.dataset.left);
  const viewWidth = Number(chosenFrame.dataset.width);
  for (const frame of chosenFrame.parentElement.children) {
    const offset = Number(frame.dataset.left) - viewLeft;
    const width = Number(frame.dataset.width);
    const start = Math.max(0, (100 * offset) / viewWidth);
    const end = Math.min(100, (100 * (offset + width)) / viewWidth);
    frame.hidden = end - start < NARROWEST_FRAME;
    frame.style.left = `${start}%`;
    frame.style.width = `${end - start}%`;
  }
}

/** Return the theme that the reader chose, or "" to follow the system. */
function loadTheme() {
  try {
    return localStorage.getItem(THEME_KEY) ?? "";
  } catch {
    // A report in a sandboxed frame, as CI services show it, has no storage.
    return "";
  }
}

function saveTheme(theme) {
  try {
    localStorage.setItem(THEME_KEY, theme);
  } catch {
    // Without storage, the choice lasts as long as the page.
  }
}

function toggleTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : systemIsDark.matches;
  style.colorScheme = isDark ? "light" : "dark";
  saveTheme(style.colorScheme);
  redrawCharts();
}

function handleClick({ target }) {
  // The address names the result that is being opened, so that it can be copied and sent.
  const clickedResult = target.closest(".result > summary")?.parentElement;
  if (clickedResult && !clickedResult.open) history.replaceState(null, "", `#${clickedResult.id}`);
  // A link to the current address fires no hashchange.
  if (target.closest("a")?.hash === location.hash) followAddress();
  if (target.matches(".flames button")) zoomTo(target);
  if (target.dataset.filter) {
    drawnResults.get(target.closest("details")).opTable.filterBy(target.dataset.filter);
  }
}

document.documentElement.style.colorScheme = loadTheme();
document.getElementById("theme").onclick = toggleTheme;
systemIsDark.onchange = redrawCharts;
// A toggle does not bubble, so it is caught on its way down.
document.addEventListener("toggle", (event) => drawIfOpen(event.target), { capture: true });
document.addEventListener("click", handleClick);
addEventListener("hashchange", followAddress);
document.querySelectorAll("details[open]").forEach(drawIfOpen);
followAddress();
