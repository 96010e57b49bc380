// Draws one chart at a time, nearest the screen first, so that the page opens at once and still prints whole.
const waiting = [...document.querySelectorAll(".chart")];
const distance = (chart) => Math.abs(chart.getBoundingClientRect().top - innerHeight / 3);

while (waiting.length) {
  const chart = waiting.sort((a, b) => distance(b) - distance(a)).pop();
  await new Promise((resume) => setTimeout(resume, distance(chart) < 2 * innerHeight ? 0 : 150));
  const spec = JSON.parse(chart.querySelector("script").textContent);
  await vegaEmbed(chart, spec, { renderer: "svg", actions: false }).catch(reportError);
  chart.classList.add("drawn");
}
