"use strict";
const shared = JSON.parse(document.getElementById("shared").textContent);
const PRINTED_ROWS = 1000;
const readEmbeddedJson = (element) => JSON.parse(element.querySelector("script").textContent);

// Figures are drawn one at a time, those in view first, so that a long page responds at once.
const pendingCharts = new Set(document.querySelectorAll(".chart"));
const visibleCharts = new Set();
const isExpanded = (element) => !element.closest("details:not([open])");
let isDrawing = false;

function drawChart(chart) {
  pendingCharts.delete(chart);
  const { data, layout } = readEmbeddedJson(chart.parentElement);
  return Plotly.newPlot(chart, data, { ...layout, template: shared.template }, shared.config)
    .then(() => {
      attachSpectrumCursors(chart);
      chart.classList.add("drawn");
    });
}

async function drawPendingCharts() {
  if (isDrawing) return;
  isDrawing = true;
  const getNextChart = () => [...visibleCharts, ...pendingCharts].find((chart) => pendingCharts.has(chart) && isExpanded(chart));
  for (let chart; (chart = getNextChart()); ) {
    await drawChart(chart).catch(console.error);
    await new Promise((resolve) => setTimeout(resolve));
  }
  isDrawing = false;
}

const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) visibleCharts[isIntersecting ? "add" : "delete"](target);
});
pendingCharts.forEach((chart) => observer.observe(chart));
document.addEventListener("toggle", drawPendingCharts, true);
addEventListener("beforeprint", () => [...pendingCharts].filter(isExpanded).forEach(drawChart));

// A link opens the folded section that it points to.
function revealAnchor(anchor) {
  const target = document.getElementById(anchor);
  for (let element = target; element; element = element.parentElement) {
    if (element.tagName === "DETAILS") element.open = true;
  }
  target?.scrollIntoView();
}
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) revealAnchor(link.hash.slice(1));
});

function fillCell(cell, value) {
  if (typeof value === "string") return cell.append(value);
  const [text, tone, link] = value;
  const inner = cell.appendChild(document.createElement(link ? "a" : "span"));
  inner.textContent = text;
  if (tone) inner.className = tone;
  if (link) inner.href = "#" + link;
}

function paginateTable(pager) {
  const rows = readEmbeddedJson(pager.parentElement);
  const table = pager.parentElement.querySelector("table");
  const [search, count, previous, next] = pager.children;
  const texts = rows.map((row) => row.map((v) => (typeof v === "string" ? v : v[0])).join(" ").toLowerCase());
  let matchingRows = rows;
  let offset = 0;
  function showPage(start, length = shared.pageRows) {
    offset = start;
    const page = matchingRows.slice(offset, offset + length);
    table.tBodies[0].replaceChildren();
    for (const row of page) {
      const line = table.tBodies[0].insertRow();
      row.forEach((value, column) => {
        const cell = line.insertCell();
        cell.className = table.tHead.rows[0].cells[column].className;
        fillCell(cell, value);
      });
    }
    count.value = page.length ? `${offset + 1} to ${offset + page.length} of ${matchingRows.length}` : "No match";
    previous.disabled = offset === 0;
    next.disabled = offset + page.length >= matchingRows.length;
  }
  search.oninput = () => {
    const terms = search.value.toLowerCase().split(/\s+/);
    matchingRows = rows.filter((_, index) => terms.every((term) => texts[index].includes(term)));
    showPage(0);
  };
  previous.onclick = () => showPage(offset - shared.pageRows);
  next.onclick = () => showPage(offset + shared.pageRows);
  addEventListener("beforeprint", () => isExpanded(table) && showPage(0, PRINTED_ROWS));
  addEventListener("afterprint", () => showPage(0));
  showPage(0);
}

function buildTableOfContents() {
  const headings = document.querySelectorAll("main > section > h2");
  if (headings.length < 3) return;
  headings.forEach((heading, index) => {
    heading.parentElement.id ||= `section-${index}`;
    fillCell(document.querySelector("nav"), [heading.textContent, null, heading.parentElement.id]);
  });
}

document.querySelectorAll(".pager").forEach(paginateTable);
buildTableOfContents();
if (location.hash) revealAnchor(location.hash.slice(1));
drawPendingCharts();
