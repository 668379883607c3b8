"use strict";
const byId = (id) => document.getElementById(id);
const { glyphs, units } = JSON.parse(byId("data").textContent);
const levels = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_";
const maxBits = 10;
const minCorrelation = 0.5; // of a unit that gets a button
const [picker, readout] = [byId("unit"), byId("readout")];
const panels = [byId("surprise"), byId("activation")];
const spans = panels.map((panel) => glyphs.map((glyph) => panel.appendChild(spanOf(glyph))));
let pointed = null; // {panel, index}, as indexes into spans

function spanOf(glyph) {
  const span = document.createElement("span");
  span.textContent = glyph.text;
  if (glyph.label) span.dataset.label = glyph.label;
  if (glyph.gap) span.className = "gap";
  if (glyph.end) span.className = "end";
  if (glyph.text === "\n") span.className = "newline";
  return span;
}

// A unit's value at a glyph, as a share of its peak: from -1 to 1.
function share(unit, i) {
  return (2 * levels.indexOf(unit.levels[i])) / (levels.length - 1) - 1;
}

const surpriseColor = (bits) => `rgb(226 58 84 / ${0.75 * Math.min(bits / maxBits, 1)})`;
const unitColor = (x) => (x < 0 ? `rgb(58 134 214 / ${-0.55 * x})` : `rgb(244 132 32 / ${0.7 * x})`);
const signed = (x) => (x < 0 ? "−" : "+") + Math.abs(x).toFixed(2);
const isStrong = (unit) => Math.abs(unit.r) >= minCorrelation;
const describeUnit = (unit) => (unit.trait ? `${unit.name}: ${isStrong(unit) ? "" : "weakly, "}${unit.trait} (r = ${signed(unit.r)})` : unit.name);

function showUnit(rank) {
  const unit = units[rank];
  picker.selectedIndex = rank;
  spans[1].forEach((span, i) => (span.style.backgroundColor = unitColor(share(unit, i))));
  byId("unit-name").textContent = describeUnit(unit);
  byId("low").textContent = signed(-unit.peak);
  byId("high").textContent = signed(unit.peak);
  for (const button of byId("suggested").children) {
    button.setAttribute("aria-pressed", Number(button.value) === rank);
  }
  showReadout();
}

// The address keeps the choice, so that Back and reloading do too.
function chooseUnit(rank) {
  showUnit(rank);
  history.replaceState(null, "", `#unit=${rank}`);
}

function showChosenUnit() {
  const rank = Number(location.hash.match(/^#unit=(\d+)$/)?.[1]);
  showUnit(rank < units.length ? rank : 0);
}

function describeGlyph(i) {
  const { text, bits, expected } = glyphs[i];
  const unit = units[picker.selectedIndex];
  const odds =
    bits === undefined
      ? "starts a passage"
      : `had a probability of ${(100 * 2 ** -bits).toPrecision(3)}% (${bits.toFixed(1)} bits); the likeliest was ${JSON.stringify(expected)}`;
  return `${JSON.stringify(text)} ${odds}.\nAfter it, ${unit.name} is ${signed(unit.peak * share(unit, i))}.`;
}

// Shows the pointed character's numbers above it, or below it at the top of the window.
function showReadout() {
  readout.hidden = !pointed;
  if (!pointed) return;
  readout.textContent = describeGlyph(pointed.index);
  const gap = 8;
  const char = spans[pointed.panel][pointed.index].getClientRects()[0];
  const panel = panels[pointed.panel].getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = readout;
  readout.style.left = `${Math.max(gap, Math.min(char.left - width / 2, document.documentElement.clientWidth - width - gap))}px`;
  readout.style.top = `${char.top > height + 2 * gap ? char.top - height - gap : char.bottom + gap}px`;
  readout.hidden = char.bottom < Math.max(panel.top, 0) || char.top > Math.min(panel.bottom, innerHeight);
}

function point(at) {
  for (const panel of spans) {
    panel[pointed?.index]?.classList.remove("pointed");
    panel[at?.index]?.classList.add("pointed");
  }
  pointed = at;
  showReadout();
}

// Returns the index of the character that a key leads to, or undefined for other keys.
function indexAfterKey(key, panel, from) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[key];
  const boxOf = (i) => spans[panel][i].getClientRects()[0];
  const isShown = (glyph, i) => !glyph.gap && boxOf(i);
  if (key === "Home") return glyphs.findIndex(isShown);
  if (key === "End") return glyphs.findLastIndex(isShown);
  if (step === undefined) return undefined;
  // If the reader has scrolled elsewhere, the keys go on from the text that is in view.
  const view = panels[panel].getBoundingClientRect();
  const isInView = (i) => boxOf(i)?.bottom > view.top && boxOf(i).top < view.bottom;
  if (from === undefined || !isInView(from)) return Math.max(glyphs.findIndex((glyph, i) => !glyph.gap && isInView(i)), 0);
  const start = boxOf(from);
  let best = from;
  for (let i = from + step; glyphs[i]; i += step) {
    if (glyphs[i].gap || !boxOf(i)) continue;
    if (key === "ArrowRight" || key === "ArrowLeft") return i;
    const { top, left } = boxOf(i);
    if (Math.abs(top - start.top) < start.height / 2) continue;
    if (best !== from && Math.abs(top - boxOf(best).top) >= start.height / 2) break;
    if (best === from || Math.abs(left - start.left) < Math.abs(boxOf(best).left - start.left)) best = i;
  }
  return best;
}

function setUpPanels() {
  glyphs.forEach((glyph, i) => (spans[0][i].style.backgroundColor = surpriseColor(glyph.bits ?? 0)));
  byId("surprise-key").style.background = `linear-gradient(90deg, ${surpriseColor(0)}, ${surpriseColor(maxBits)})`;
  byId("unit-key").style.background = `linear-gradient(90deg, ${[-1, 0, 1].map(unitColor)})`;
  let movedAlong = null;
  panels.forEach((element, panel) => {
    const pointAt = ({ target }) => {
      const index = spans[panel].indexOf(target);
      if (index >= 0 && !glyphs[index].gap) point({ panel, index });
    };
    // A finger that swipes must not choose a character, so only a tap does.
    element.onclick = pointAt;
    element.onpointermove = (event) => event.pointerType === "mouse" && pointAt(event);
    element.onkeydown = (event) => {
      const index = indexAfterKey(event.key, panel, pointed?.index);
      if (index === undefined) return;
      event.preventDefault();
      spans[panel][index].scrollIntoView({ block: "nearest" });
      point({ panel, index });
    };
    // The panels scroll together. One that was only moved along must not pull the other back.
    element.onscroll = () => {
      const other = panels[1 - panel];
      const follows = movedAlong === element || other.scrollTop === element.scrollTop;
      movedAlong = follows ? null : other;
      if (!follows) other.scrollTop = element.scrollTop;
      showReadout();
    };
  });
  addEventListener("scroll", showReadout);
  addEventListener("resize", showReadout);
  addEventListener("keydown", (event) => event.key === "Escape" && point(null));
  addEventListener("click", (event) => event.target.closest(".text, select, #suggested") || point(null));
}

function setUpUnits() {
  const offered = new Set();
  units.forEach((unit, rank) => {
    picker.add(new Option(describeUnit(unit), rank));
    if (offered.has(unit.trait) || !isStrong(unit)) return;
    offered.add(unit.trait);
    const button = byId("suggested").appendChild(document.createElement("button"));
    button.textContent = `${unit.trait} ${Math.abs(unit.r).toFixed(2)}`;
    button.value = rank;
    button.onclick = () => chooseUnit(rank);
  });
  picker.onchange = () => chooseUnit(picker.selectedIndex);
  window.onpageshow = showChosenUnit;
  showChosenUnit();
}

async function copySample(button) {
  const sample = button.parentElement.nextElementSibling;
  try {
    await navigator.clipboard.writeText(sample.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(sample);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function showChart(chosen) {
  for (const axis of ["step", "time"]) {
    byId(`${axis}-chart`).hidden = axis !== chosen;
    byId(`by-${axis}`).setAttribute("aria-pressed", axis === chosen);
  }
}

setUpPanels();
setUpUnits();
for (const button of document.querySelectorAll(".copy")) button.onclick = () => copySample(button);
for (const axis of ["step", "time"]) byId(`by-${axis}`)?.addEventListener("click", () => showChart(axis));
