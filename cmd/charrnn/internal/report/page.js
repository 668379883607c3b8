"use strict";
const byId = (id) => document.getElementById(id);
const { glyphs, units } = JSON.parse(byId("data").textContent);
const levels = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_";
const mostBits = 10;
const picker = byId("unit");
const panels = [byId("surprise"), byId("activation")];
const [surpriseSpans, unitSpans] = panels.map((panel) => glyphs.map((glyph) => panel.appendChild(spanOf(glyph))));

function spanOf(glyph) {
  const span = document.createElement("span");
  span.textContent = glyph.text;
  if (glyph.gap) span.className = "gap";
  if (glyph.end) span.className = "end";
  if (glyph.text === "\n") span.className = "newline";
  return span;
}

// A unit's value at a glyph, as a share of its peak: from -1 to 1.
function share(unit, i) {
  return (2 * levels.indexOf(unit.levels[i])) / (levels.length - 1) - 1;
}

const surpriseColor = (bits) => `rgb(226 58 84 / ${0.75 * Math.min(bits / mostBits, 1)})`;
const unitColor = (x) => (x < 0 ? `rgb(58 134 214 / ${-0.55 * x})` : `rgb(244 132 32 / ${0.7 * x})`);
const signed = (x) => (x < 0 ? "−" : "+") + Math.abs(x).toFixed(2);

function showUnit(rank) {
  const unit = units[rank];
  picker.selectedIndex = rank;
  unitSpans.forEach((span, i) => (span.style.backgroundColor = unitColor(share(unit, i))));
  byId("low").textContent = signed(-unit.peak);
  byId("high").textContent = signed(unit.peak);
  for (const button of byId("telling").children) {
    button.setAttribute("aria-pressed", Number(button.value) === rank);
  }
}

function point(i) {
  for (const span of document.querySelectorAll(".pointed")) span.classList.remove("pointed");
  surpriseSpans[i].classList.add("pointed");
  unitSpans[i].classList.add("pointed");
  const { text, bits, expected } = glyphs[i];
  const unit = units[picker.selectedIndex];
  const odds =
    bits === undefined
      ? "starts a passage"
      : `had a probability of ${(100 * 2 ** -bits).toPrecision(3)}% (${bits.toFixed(1)} bits); the likeliest was ${JSON.stringify(expected)}`;
  byId("readout").textContent = `${JSON.stringify(text)} ${odds}. After it, ${unit.name} is ${signed(unit.peak * share(unit, i))}.`;
}

glyphs.forEach((glyph, i) => {
  surpriseSpans[i].style.backgroundColor = surpriseColor(glyph.bits ?? 0);
  if (!glyph.gap) surpriseSpans[i].onpointerenter = unitSpans[i].onpointerenter = () => point(i);
});
byId("surprise-key").style.background = `linear-gradient(90deg, ${surpriseColor(0)}, ${surpriseColor(mostBits)})`;
byId("unit-key").style.background = `linear-gradient(90deg, ${[-1, 0, 1].map(unitColor)})`;

// The panels scroll together. One that was only moved along must not pull the other back.
let movedAlong = null;
panels.forEach((panel, i) => {
  panel.onscroll = () => {
    const other = panels[1 - i];
    if (movedAlong === panel || other.scrollTop === panel.scrollTop) {
      movedAlong = null;
      return;
    }
    movedAlong = other;
    other.scrollTop = panel.scrollTop;
  };
});

const offered = new Set([""]);
units.forEach((unit, rank) => {
  picker.add(new Option(unit.trait ? `${unit.name}: ${unit.trait} (r = ${signed(unit.r)})` : unit.name, rank));
  if (offered.has(unit.trait)) return;
  offered.add(unit.trait);
  const button = byId("telling").appendChild(document.createElement("button"));
  button.textContent = unit.trait;
  button.value = rank;
  button.onclick = () => showUnit(rank);
});
picker.onchange = () => showUnit(picker.selectedIndex);
showUnit(0);
