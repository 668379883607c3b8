import { Model } from "./engine.js";

const byId = (id) => document.getElementById(id);
const model = new Model(JSON.parse(byId("model").textContent));
const [form, output, status, write] = ["controls", "output", "status", "write"].map(byId);
const writeLabel = write.textContent;
const separator = model.multiline ? "\n\n-----\n\n" : "\n";

// Writing gives the page back to the browser this often, in milliseconds.
const SLICE = 16;
const pause = () => new Promise((resolve) => setTimeout(resolve));

let writing = null; // the generator that is being shown

function readOptions() {
  const options = { prime: byId("prompt").value, temperature: byId("temperature").valueAsNumber };
  const amount = byId("amount").valueAsNumber;
  if (!model.list) return { ...options, length: amount };
  const filter = { novel: Boolean(byId("novel")?.checked), distinct: Boolean(byId("distinct")?.checked) };
  return { ...options, ...filter, n: amount, label: byId("label")?.value || undefined };
}

function show(text) {
  const atEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 4;
  output.textContent = text;
  if (atEnd) output.scrollTop = output.scrollHeight;
}

function finish(message) {
  writing = null;
  write.textContent = writeLabel;
  output.setAttribute("aria-busy", false);
  status.textContent = message;
}

async function start() {
  const options = readOptions();
  const steps = model.generate(options);
  const texts = [];
  const unseen = model.unseen(options.prime);
  const leftOut = unseen.length > 0 ? `The model has never seen ${unseen.join(" ")}, so that is left out. ` : "";
  writing = steps;
  write.textContent = "Stop";
  output.setAttribute("aria-busy", true);
  status.textContent = leftOut;
  let sliceEnd = performance.now() + SLICE;
  for (const { text, whole } of steps) {
    if (whole) texts.push(text);
    if (performance.now() < sliceEnd) continue;
    show((whole ? texts : [...texts, text]).join(separator));
    await pause();
    if (writing !== steps) return;
    sliceEnd = performance.now() + SLICE;
  }
  show(texts.join(separator));
  const kind = options.novel ? "new" : "different";
  const tooFew = `Only ${texts.length} ${kind} ones were found; a higher temperature gives more.`;
  finish(leftOut + (texts.length < options.n ? tooFew : ""));
}

async function copy() {
  try {
    await navigator.clipboard.writeText(output.textContent);
    status.textContent = "Copied.";
  } catch {
    getSelection().selectAllChildren(output);
    status.textContent = "The text is selected, ready to copy.";
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (writing) finish("");
  else start().catch((error) => finish(error.message));
};
byId("prompt").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
byId("temperature").oninput = (event) => (byId("temperature-value").textContent = event.target.value);
byId("copy").onclick = copy;
form.requestSubmit();
