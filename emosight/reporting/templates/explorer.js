// The layer × dose map and its reading pane. Texts only ever enter the page as text nodes.
const root = document.querySelector("#generations");
const sweeps = JSON.parse(root.querySelector("script").textContent);
const [map, key, reading] = [".map", ".key", ".reading"].map((part) => root.querySelector(part));
const menus = Object.fromEntries([...root.querySelectorAll("select")].map((menu) => [menu.name, menu]));
const FIRST_SHOWN = 4;
let sweep, chosen;

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

const signed = (text) => (Number(text) === 0 ? text.replace("-", "") : Number(text) < 0 ? text.replace("-", "−") : `+${text}`);
const fixed = (value) => (value === null ? "not measured" : signed(value.toFixed(2)));
const percent = (share) => `${Math.floor(share * 100 + 1e-6)}%`;
const doseName = (dose) => signed(String(sweep.doses[dose]));
const pick = (values, ...indices) => indices.reduce((part, index) => part?.[index], values);

function cell(layer, dose) {
  const at = [menus.direction.selectedIndex, layer, dose];
  const from = (names, ...first) => names.map((name) => [name, pick(sweep[name], ...first, ...at)]);
  return Object.fromEntries([
    ...from(["text", "coherent", "coherence", "changed"]),
    ...from(["score", "effect", "low", "high", "significant"], menus.scorer.selectedIndex),
  ]);
}

function summary({ effect, low, high, significant, coherence, changed }) {
  if (!sweep.scorers.length) return `Not scored. ${percent(changed)} of the texts differ from their baselines.`;
  const interval = low === null ? "" : ` (${sweep.interval} ${fixed(low)} to ${fixed(high)})`;
  const test = `${significant ? "" : "not "}significant over the grid`;
  const gate = coherence == null ? "" : ` ${percent(coherence)} of the texts are coherent.`;
  return `Change in score ${fixed(effect)}${interval}, ${test}.${gate}`;
}

function swatch(share, ...classes) {
  const element = make("span", ["swatch", ...classes].filter(Boolean).join(" "));
  const shade = !sweep.scorers.length ? "--reference" : share < 0 ? "--negative" : "--positive";
  element.style.backgroundColor = `color-mix(in oklab, var(${shade}) ${Math.abs(share) * 100}%, var(--none))`;
  element.classList.toggle("dark", Math.abs(share) > 0.7);
  return element;
}

function drawMap() {
  const effects = pick(sweep.effect, menus.scorer.selectedIndex, menus.direction.selectedIndex) ?? [];
  const limit = effects.flat().reduce((most, effect) => Math.max(most, Math.abs(effect)), 0.25);
  const rows = sweep.doses.flatMap((_, dose) => [
    make("span", "dose", doseName(dose)),
    ...sweep.layers.map((name, layer) => {
      const values = cell(layer, dose);
      const marks = [values.significant && "significant", values.coherence !== null && values.coherence < sweep.usable && "broken"];
      const button = make("button", "cell", swatch(sweep.scorers.length ? values.effect / limit : values.changed, ...marks));
      button.title = button.ariaLabel = `Layer ${name}, dose ${doseName(dose)}. ${summary(values)}`;
      Object.assign(button.dataset, { layer: name, dose: sweep.doses[dose] });
      button.onclick = () => choose(layer, dose);
      return button;
    }),
  ]);
  map.style.setProperty("--layers", sweep.layers.length);
  map.replaceChildren(
    make("span", "axis", `↓ Dose (${sweep.unit})`),
    ...rows,
    make("span", "dose", "Layer"),
    ...sweep.layers.map((name) => make("span", "layer", String(name))),
  );
  const entry = (...parts) => make("span", "", ...parts);
  key.replaceChildren(
    ...(sweep.scorers.length
      ? [
          entry(`Change in score: ${fixed(-limit)}`, ...[-1, -0.5, 0, 0.5, 1].map((share) => swatch(share)), fixed(limit)),
          entry(swatch(0, "significant"), "significant over the grid"),
          sweep.coherence ? entry(swatch(0, "broken"), `under ${percent(sweep.usable)} coherent`) : "",
        ]
      : [entry("Not scored yet. Texts that differ from their baselines: none", ...[0, 0.5, 1].map((share) => swatch(share)), "all")]),
  );
  choose(...chosen);
}

function passage(kind, text, score, coherent) {
  const broken = coherent === false;
  const label = make("p", "label", kind, score !== undefined && make("span", "score", `score ${fixed(score)}`), broken && make("span", "flag", "incoherent"));
  const words = text.trim() ? make("p", "text", text.trim()) : make("p", "note", "(nothing was written)");
  return make("div", `${kind.toLowerCase()}${broken ? " incoherent" : ""}`, label, words);
}

function choose(layer, dose, count = FIRST_SHOWN) {
  chosen = [layer, dose];
  map.querySelectorAll(".cell").forEach((button, i) => (button.ariaPressed = i === dose * sweep.layers.length + layer));
  const values = cell(layer, dose);
  const pairs = sweep.prompts.slice(0, count).map((prompt, i) =>
    make("div", "pair",
      make("p", "prompt", prompt, sweep.samples && make("span", "note", ` · sample ${sweep.samples[i]}`)),
      passage("Baseline", sweep.baseline_text[i], pick(sweep.baseline_score, menus.scorer.selectedIndex, i), sweep.baseline_coherent?.[i]),
      passage("Steered", values.text[i], values.score?.[i], values.coherent?.[i]),
    ),
  );
  const held = sweep.prompts.length;
  const more = count < held && Object.assign(make("button", "more", `Show ${held - count} more`), { onclick: () => choose(layer, dose, held) });
  const sample = held < sweep.total && make("p", "note sampled",
    `This page holds a sample: the first ${held} of each cell's ${sweep.total.toLocaleString("en")} generations. The map uses them all, and ${sweep.file} has them all.`);
  const heading = make("h5", "", `Layer ${sweep.layers[layer]}, dose ${doseName(dose)}`);
  reading.replaceChildren(make("div", "", heading, make("p", "summary", summary(values)), sample, ...pairs, more));
}

function offer(menu, names) {
  menu.replaceChildren(...names.map((name) => new Option(name)));
  menu.parentElement.hidden = !names.some(Boolean) || (menu === menus.sweep && names.length < 2);
  menu.disabled = names.length < 2;
}

function openDirection() {
  menus.scorer.selectedIndex = sweep.own_scorers[menus.direction.selectedIndex];
  drawMap();
}

function openSweep() {
  sweep = sweeps[menus.sweep.selectedIndex];
  offer(menus.direction, sweep.directions);
  offer(menus.scorer, sweep.scorers);
  chosen = sweep.start;
  openDirection();
  const [frame, start] = [map.parentElement, map.querySelector("[aria-pressed=true]")];
  frame.scrollLeft = start.offsetLeft - frame.clientWidth / 2;
}

offer(menus.sweep, sweeps.map(({ label }) => label || "main"));
menus.sweep.onchange = openSweep;
menus.direction.onchange = openDirection;
menus.scorer.onchange = drawMap;
openSweep();
