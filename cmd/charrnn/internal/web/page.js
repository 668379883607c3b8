import { Model } from "./engine.js";

const byId = (id) => document.getElementById(id);
const model = new Model(JSON.parse(byId("model").textContent));
const [form, output, status, write] = ["controls", "output", "status", "write"].map(byId);
const writeLabel = write.textContent;
const separator = model.multiline ? "\n\n-----\n\n" : "\n";

// Writing gives the page back to the browser this often, in milliseconds.
const SLICE = 16;
const pause = () => new Promise((resolve) => setTimeout(resolve));

let writing = null; // {stop}, while the model writes

function readOptions() {
  const options = { prime: byId("prompt").value, temperature: byId("temperature").valueAsNumber };
  const amount = byId("amount").valueAsNumber;
  if (!model.list) return { ...options, length: amount };
  const filter = { novel: Boolean(byId("novel")?.checked), distinct: Boolean(byId("distinct")?.checked) };
  return { ...options, ...filter, n: amount, label: byId("label")?.value || undefined };
}

// The output is a row of blocks, of which only the last ever changes. So a long text takes no longer to lay out.
const BLOCK = 2000; // A block ends at the first newline after so many characters, or else at four times as many.
const addBlock = () => Object.assign(output.appendChild(document.createElement("div")), { dir: "auto" });
let settled = 0; // So many characters are in the blocks before the last.

function clear() {
  output.replaceChildren();
  addBlock();
  settled = 0;
}

// Shows a text that never changes but for its end, and after it a draft, which may be dropped.
function show(text, draft = "") {
  const atEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 4;
  for (let rest = text.slice(settled); ; rest = text.slice(settled)) {
    const length = rest.indexOf("\n", BLOCK) + 1 || (rest.length > 4 * BLOCK ? 4 * BLOCK : 0);
    const block = rest.slice(0, length).replace(/[\uD800-\uDBFF]$/, ""); // That is half of a character.
    output.lastChild.textContent = block || rest + draft;
    if (!block) break;
    settled += block.length;
    addBlock();
  }
  if (atEnd) output.scrollTop = output.scrollHeight;
}

function finish(message) {
  writing = null;
  write.textContent = writeLabel;
  output.setAttribute("aria-busy", false);
  status.textContent = message;
}

// Names a character in a way that shows even if it is blank.
function nameOf(char) {
  const code = `U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  const named = { " ": "a space", "\n": "a line break", "\t": "a tab" }[char];
  return named ?? (/[\p{C}\p{Z}\p{M}]/u.test(char) ? code : `“${char}”`);
}

async function start() {
  const options = readOptions();
  const unseen = model.unseen(options.prime).map(nameOf);
  const leftOut = unseen.length > 0 ? `The model has never seen ${unseen.join(", ")}, so that is left out. ` : "";
  let [kept, count] = ["", 0]; // An item is kept once it is whole, and a text as far as it has come.
  const stop = (message = "") => {
    show(kept);
    finish(leftOut + message);
  };
  writing = { stop };
  clear();
  write.textContent = "Stop";
  output.setAttribute("aria-busy", true);
  status.textContent = leftOut;
  let sliceEnd = performance.now() + SLICE;
  for (const { text, whole } of model.generate(options)) {
    const item = (count > 0 ? separator : "") + text;
    if (!model.list) kept = text;
    else if (whole) [kept, count] = [kept + item, count + 1];
    if (performance.now() < sliceEnd) continue;
    show(kept, model.list && !whole ? item : "");
    await pause();
    if (writing?.stop !== stop) return;
    sliceEnd = performance.now() + SLICE;
  }
  const kind = options.novel ? "new" : "different";
  stop(count < options.n ? `Only ${count} ${kind} ones were found; a higher temperature gives more.` : "");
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
  start().catch((error) => finish(error.message));
};
// Stopping does not wait for the form to be valid. The second click of a double one would undo the first.
write.onclick = (event) => {
  if (event.detail > 1) return;
  if (writing) writing.stop();
  else form.requestSubmit();
};
form.onkeydown = (event) => {
  const submits = event.ctrlKey || event.metaKey || event.target.matches("input");
  if (event.key !== "Enter" || event.isComposing || !submits) return;
  event.preventDefault();
  form.requestSubmit();
};
byId("temperature").oninput = (event) => (byId("temperature-value").textContent = event.target.value);
byId("copy").onclick = copy;
form.requestSubmit();
