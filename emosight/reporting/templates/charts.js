// Draws one chart at a time, nearest the screen first, so that the page opens at once and still prints whole.
const waiting = [...document.querySelectorAll(".chart")];
const folded = (chart) => chart.closest("details:not([open])");
const distance = (chart) => (folded(chart) ? 1e9 : Math.abs(chart.getBoundingClientRect().top - innerHeight / 3));
const PHONE = 520;
const PHONE_PLOT = 290;

// Scaled down whole, a wide chart is too small to read on a phone. So its panels go one above another.
function upright(spec) {
  const { hconcat, ...chart } = spec;
  if (hconcat) chart.vconcat = hconcat;
  if (chart.vconcat) chart.vconcat = chart.vconcat.map((panel) => upright(panel));
  if (chart.config) chart.config.legend = { ...chart.config.legend, layout: { top: { direction: "vertical" } } };
  if (chart.spec) chart.spec = upright(chart.spec);
  if (chart.facet?.column && !chart.facet.row) Object.assign(chart, { facet: chart.facet.column, columns: 1 });
  if (chart.columns) chart.columns = Math.max(1, Math.floor(chart.columns / 2));
  if (chart.width > PHONE && !chart.usermeta?.typeset) chart.width = PHONE_PLOT;
  return chart;
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));

while (waiting.length) {
  const chart = waiting.sort((a, b) => distance(b) - distance(a)).pop();
  await new Promise((resume) => setTimeout(resume, distance(chart) < 2 * innerHeight ? 0 : 150));
  const spec = JSON.parse(chart.querySelector("script").textContent);
  const fitted = innerWidth < PHONE ? upright(spec) : spec;
  await vegaEmbed(chart, fitted, { renderer: "svg", actions: false }).catch(reportError);
  chart.classList.add("drawn");
}
