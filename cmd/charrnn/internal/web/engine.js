// Runs an exported model: an LSTM, GRU or RNN over characters or bytes. It has no dependencies.

const END = -1; // the symbol that ends an item of several lines; label k is the symbol -2 - k
const NEWLINE = 10;
const OPTIONS = "prime, n, length, temperature, topK, topP, seed, label, distinct and novel";
const UNSEEN_ODDS = 1000; // a score counts an unseen symbol as this many times less likely than a blind guess
const MIN_UNTRIED = 1e-100; // times the least weight, this is still far from underflow
const ITEM_SEPARATOR = "-----";
const NO_HASHES = "novel needs the hashes of the list's items, which a bare export does not hold; " +
  "use distinct, or export the model with -bare 0";

const sigmoid = (x) => 1 / (1 + Math.exp(-x));

function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new DataView(bytes.buffer);
}

function decodeFloat16(base64) {
  const view = decodeBase64(base64);
  return Float32Array.from({ length: view.byteLength / 2 }, (_, i) => {
    const bits = view.getUint16(2 * i, true);
    const exponent = (bits >> 10) & 31;
    const fraction = (bits & 1023) / 1024;
    const magnitude = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
    return bits >> 15 ? -magnitude : magnitude;
  });
}

// Adds rows first to end - 1 of matrix times x to the same places of out.
// It takes four rows at a time, so that each addition need not wait for the one before.
function addMatVec(out, matrix, x, first = 0, end = out.length) {
  const n = x.length;
  let row = first;
  for (; row + 4 <= end; row += 4) {
    let a = 0, b = 0, c = 0, d = 0;
    for (let column = 0, at = row * n; column < n; column++, at++) {
      const value = x[column];
      a += matrix[at] * value;
      b += matrix[at + n] * value;
      c += matrix[at + 2 * n] * value;
      d += matrix[at + 3 * n] * value;
    }
    out[row] += a;
    out[row + 1] += b;
    out[row + 2] += c;
    out[row + 3] += d;
  }
  for (; row < end; row++) {
    for (let column = 0; column < n; column++) out[row] += matrix[row * n + column] * x[column];
  }
}

// Each step updates the state {h, c}. gates comes in as the biases plus the input's part.
const CELLS = {
  lstm: {
    gates: 4,
    step(gates, weightHH, { h, c }) {
      const n = h.length;
      addMatVec(gates, weightHH, h);
      for (let i = 0; i < n; i++) {
        c[i] = sigmoid(gates[n + i]) * c[i] + sigmoid(gates[i]) * Math.tanh(gates[2 * n + i]);
        h[i] = sigmoid(gates[3 * n + i]) * Math.tanh(c[i]);
      }
    },
  },
  // This is char-rnn's GRU, whose reset gate applies before the recurrent matmul.
  gru: {
    gates: 3,
    step(gates, weightHH, { h }) {
      const n = h.length;
      addMatVec(gates, weightHH, h, 0, 2 * n);
      const reset = h.map((value, i) => sigmoid(gates[n + i]) * value);
      addMatVec(gates, weightHH, reset, 2 * n);
      for (let i = 0; i < n; i++) h[i] += sigmoid(gates[i]) * (Math.tanh(gates[2 * n + i]) - h[i]);
    },
  },
  rnn: {
    gates: 1,
    step(gates, weightHH, { h }) {
      addMatVec(gates, weightHH, h);
      for (let i = 0; i < h.length; i++) h[i] = Math.tanh(gates[i]);
    },
  },
};

class Network {
  // The parameters lie in one buffer, in the order in which they are taken here.
  constructor({ model, vocab_size: vocab, rnn_size: hidden, num_layers: layers }, params) {
    let offset = 0;
    const take = (size) => params.subarray(offset, (offset += size));
    this.cell = CELLS[model];
    this.hidden = hidden;
    const rows = this.cell.gates * hidden;
    this.layers = Array.from({ length: layers }, (_, layer) => {
      const weightIH = take(rows * (layer === 0 ? vocab : hidden));
      const weightHH = take(rows * hidden);
      const [biasIH, biasHH] = [take(rows), take(rows)];
      return { weightIH, weightHH, bias: biasIH.map((value, i) => value + biasHH[i]) };
    });
    this.decoderWeight = take(vocab * hidden);
    this.decoderBias = take(vocab);
    this.gates = new Float32Array(rows);
  }

  zeroState() {
    return this.layers.map(() => ({ h: new Float32Array(this.hidden), c: new Float32Array(this.hidden) }));
  }

  // Reads a symbol's id into the state, and returns the log-probabilities of the next.
  forward(state, id) {
    const { gates, decoderBias } = this;
    this.layers.forEach(({ weightIH, weightHH, bias }, layer) => {
      gates.set(bias);
      if (layer > 0) addMatVec(gates, weightIH, state[layer - 1].h);
      else for (let row = 0; row < gates.length; row++) gates[row] += weightIH[row * decoderBias.length + id];
      this.cell.step(gates, weightHH, state[layer]);
    });
    const logits = decoderBias.slice();
    addMatVec(logits, this.decoderWeight, state.at(-1).h);
    const top = logits.reduce((a, b) => Math.max(a, b));
    const logSum = top + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0));
    return logits.map((logit) => logit - logSum);
  }
}

// Returns a function that gives numbers from 0 up to 1. It is SplitMix32.
function seededRandom(seed) {
  let counter = seed ^ ((seed % 1) * 2 ** 32); // a fraction counts too
  return () => {
    counter = (counter + 0x9e3779b9) | 0;
    let x = Math.imul(counter ^ (counter >>> 16), 0x21f0aaad);
    x = Math.imul(x ^ (x >>> 15), 0x735a2d97);
    return ((x ^ (x >>> 15)) >>> 0) / 2 ** 32;
  };
}

// Picks an index in proportion to its weight.
function draw(weights, random) {
  let left = random() * weights.reduce((a, b) => a + b);
  const index = weights.findIndex((weight) => (left -= weight) < 0);
  return index >= 0 ? index : weights.findIndex((weight) => weight > 0);
}

function samplingWeights(logProbs, { temperature, topK, topP }) {
  const top = logProbs.reduce((a, b) => Math.max(a, b));
  const best = logProbs.indexOf(top);
  const weights = Float64Array.from(logProbs, (logProb, id) => (temperature > 0 ? Math.exp((logProb - top) / temperature) : Number(id === best)));
  if (!topK && topP === 1) return weights;
  const ranked = [...weights.keys()].sort((a, b) => weights[b] - weights[a]).slice(0, topK || weights.length);
  const kept = new Float64Array(weights.length);
  let wanted = topP * ranked.reduce((sum, id) => sum + weights[id], 0);
  for (const id of ranked) {
    kept[id] = weights[id];
    if ((wanted -= weights[id]) <= 0) break;
  }
  return kept;
}

// SHA-256's constants are the fractions of the roots of the first primes.
const PRIMES = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);
const fractionBits = (x) => ((x % 1) * 2 ** 32) | 0;
const SHA_ROUNDS = PRIMES.map((prime) => fractionBits(Math.cbrt(prime)));
const SHA_START = PRIMES.slice(0, 8).map((prime) => fractionBits(Math.sqrt(prime)));

// Returns the first 32 bits of the SHA-256 of some bytes. The browser's own would make sample asynchronous.
function hashItem(bytes) {
  const rotate = (x, n) => (x >>> n) | (x << (32 - n));
  const padded = new Uint8Array(Math.ceil((bytes.length + 9) / 64) * 64);
  const view = new DataView(padded.buffer);
  padded.set([...bytes, 0x80]);
  view.setUint32(padded.length - 4, 8 * bytes.length);
  let hash = SHA_START;
  for (let block = 0; block < padded.length; block += 64) {
    const w = Array.from({ length: 16 }, (_, i) => view.getInt32(block + 4 * i));
    for (let i = 16; i < 64; i++) {
      const s0 = rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ (w[i - 15] >>> 3);
      const s1 = rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ (w[i - 2] >>> 10);
      w[i] = (w[i - 16] + s0 + w[i - 7] + s1) | 0;
    }
    let [a, b, c, d, e, f, g, h] = hash;
    for (let i = 0; i < 64; i++) {
      const t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + SHA_ROUNDS[i] + w[i];
      const t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      [a, b, c, d, e, f, g, h] = [(t1 + t2) | 0, a, b, c, (d + t1) | 0, e, f, g];
    }
    const added = [a, b, c, d, e, f, g, h];
    hash = hash.map((word, i) => (word + added[i]) | 0);
  }
  return hash[0];
}

function check(ok, message) {
  if (!ok) throw new RangeError(message);
}

function checkOptions(options, names) {
  check(typeof options === "object" && options !== null, `the options are an object with ${names}`);
  const unknown = Object.keys(options).find((key) => !names.split(/,? /).includes(key) || key === "and");
  check(unknown === undefined, `the options are an object with ${names}, and not ${unknown}`);
}

const isCount = (x) => Number.isInteger(x) && x >= 0;

// A prefix in the trie of the items that have been tried. It knows what share of the probability below it is still
// untried, so drawing through the trie gives no item twice, however well the model knows its list.
class Prefix {
  constructor(parent, prob) {
    Object.assign(this, { parent, prob, children: new Map(), unexpanded: 1, untried: 1 });
  }

  // Draws a choice by weights that are the same at every visit, and returns it with its prefix.
  descend(weights, random) {
    const choice = draw(Array.from(weights, (weight, i) => weight * (this.children.get(i)?.untried ?? 1)), random);
    if (!this.children.has(choice)) {
      const total = weights.reduce((a, b) => a + b);
      this.children.set(choice, new Prefix(this, weights[choice] / total));
      // Summing anew gives exactly 0 when every choice has been taken, which subtracting would not.
      this.unexpanded = weights.reduce((sum, weight, i) => (this.children.has(i) ? sum : sum + weight), 0) / total;
    }
    return [choice, this.children.get(choice)];
  }

  markTried() {
    this.untried = 0;
    for (let node = this.parent; node; node = node.parent) {
      node.untried = node.unexpanded;
      for (const { prob, untried } of node.children.values()) node.untried += prob * untried;
      if (node.untried > 0) node.untried = Math.max(node.untried, MIN_UNTRIED);
    }
  }
}

// Returns a map from each character that an encoding writes in one or two of these bytes to those bytes.
// Browsers can decode any encoding, but encode only UTF-8.
function encodingTable(encoding, known) {
  const [table, decoder] = [new Map(), new TextDecoder(encoding)];
  const singles = known.map((byte) => [byte]);
  for (const bytes of [...singles, ...known.flatMap((first) => known.map((second) => [first, second]))]) {
    const char = decoder.decode(Uint8Array.from(bytes));
    if ([...char].length === 1 && char !== "\uFFFD" && !table.has(char)) table.set(char, bytes);
  }
  return table;
}

export class Model {
  // description is what `charrnn export` writes.
  constructor({ config, vocab, list, params }) {
    this.network = new Network(config, decodeFloat16(params));
    this.symbols = vocab.symbols;
    this.ids = new Map(vocab.symbols.map((symbol, id) => [symbol, id]));
    this.isBytes = vocab.bytes;
    this.encoding = vocab.encoding; // of a model of bytes, unless it is UTF-8
    this.list = list; // undefined for a model of a text
    this.labels = Object.freeze((list && vocab.labels) ?? []);
    this.multiline = Boolean(list) && this.ids.has(END);
    this.end = this.ids.get(this.multiline ? END : NEWLINE);
    this.banned = [...vocab.symbols.keys()].filter((id) => vocab.symbols[id] < 0 && id !== this.end);
    const hashes = decodeBase64(list?.hashes ?? "");
    this.known = new Set(Array.from({ length: hashes.byteLength / 4 }, (_, i) => hashes.getInt32(4 * i)));
  }

  // Gives a text the line ends and accents that training gave the corpus.
  clean(text) {
    if (this.isBytes || this.ids.has(13)) return text;
    return text.replaceAll("\uFEFF", "").replace(/\r\n?/g, "\n").normalize("NFC");
  }

  // Returns the id of each symbol, or undefined for one that the model has never seen.
  encode(text) {
    const symbols = this.isBytes ? this.bytesOf(text) : Array.from(text, (char) => char.codePointAt(0));
    return symbols.map((symbol) => this.ids.get(symbol));
  }

  // A character that the model's bytes cannot spell gives one undefined.
  bytesOf(text) {
    if (!this.encoding) return [...new TextEncoder().encode(text)];
    this.table ??= encodingTable(this.encoding, this.symbols.filter((symbol) => symbol >= 0));
    return [...text].flatMap((char) => this.table.get(char));
  }

  // Returns the ids of the characters that the model knows. A model of bytes must know all of a character's.
  encodePrompt(text) {
    return Array.from(this.clean(text), (char) => this.encode(char)).filter((ids) => !ids.includes(undefined)).flat();
  }

  // Returns the distinct characters of a text that a prompt would lose.
  unseen(text) {
    return [...new Set(this.clean(text))].filter((char) => this.encode(char).includes(undefined));
  }

  // Returns a function from ids to text, which holds back the bytes of an unfinished character.
  decoder() {
    const bytes = new TextDecoder(this.encoding);
    if (this.isBytes) return (id) => bytes.decode(Uint8Array.of(this.symbols[id]), { stream: true });
    return (id) => String.fromCodePoint(this.symbols[id]);
  }

  // Returns the first input of an item.
  startOf(label) {
    if (label === undefined) return this.end;
    check(this.labels.includes(label), `the model has no label ${JSON.stringify(label)}; its labels are ${JSON.stringify(this.labels)}`);
    return this.ids.get(END - 1 - this.labels.indexOf(label));
  }

  // Yields each id of one text: those of the prompt, and then the new ones. choose picks an index by its weight.
  *generateIds(prompt, options, choose) {
    const state = this.network.zeroState();
    const counts = options.label === undefined ? Object.entries(this.list?.labels ?? {}) : [];
    const label = counts.length > 0 ? counts[choose(counts.map(([, count]) => count))][0] : options.label;
    let logProbs;
    if (this.list || label !== undefined || prompt.length === 0) {
      logProbs = this.network.forward(state, this.startOf(label) ?? choose(this.symbols.map(() => 1)));
    }
    for (let count = 0; count < prompt.length + options.length; count++) {
      let id = prompt[count];
      if (id === undefined) {
        for (const banned of this.banned) logProbs[banned] = -Infinity;
        if (this.list && count === 0) logProbs[this.end] = -Infinity; // an item is never empty
        id = choose(samplingWeights(logProbs, options));
        if (this.list && id === this.end) return;
      }
      yield id;
      logProbs = this.network.forward(state, id);
    }
  }

  // Takes sample's options, and yields {text, whole} after each symbol. whole is set when a text is
  // finished and wanted. So a caller can show a text as it grows, and pause at any time.
  *generate(options = {}) {
    checkOptions(options, OPTIONS);
    const { prime = "", temperature = 1, topK = 0, topP = 1, seed = Math.random() * 2 ** 32 } = options;
    const { label, distinct = false, novel = false } = options;
    let { n, length } = options;
    n ??= this.list ? 20 : 1;
    length ??= Math.max(2000, 2 * (this.list?.longest ?? 0));
    check(isCount(n) && isCount(length) && isCount(topK), "n, length and topK must be whole numbers, 0 or more");
    check(Number.isFinite(temperature) && temperature >= 0, "temperature must be a number, 0 or more");
    check(topP > 0 && topP <= 1, "topP must be over 0 and at most 1");
    check(Number.isFinite(seed), "seed must be a number");
    check(this.list || !novel, "novel needs the model of a list");
    check(this.known.size > 0 || !novel, NO_HASHES);
    const promptIds = this.encodePrompt(prime);
    if (this.list && promptIds.at(-1) === this.end) promptIds.pop(); // as a file ends
    check(!this.list || !promptIds.includes(this.end), "the prime is the start of each item, so it must be a single line");

    const [random, found, tried] = [seededRandom(seed), new Set(), new Prefix()];
    for (let made = 0; made < n && tried.untried > 0; ) {
      const [decode, bytes] = [this.decoder(), []];
      let [text, prefix] = ["", tried];
      const chooseNew = (weights) => {
        let choice;
        [choice, prefix] = prefix.descend(weights, random);
        return choice;
      };
      const choose = distinct || novel ? chooseNew : (weights) => draw(weights, random);
      for (const id of this.generateIds(promptIds, { length, temperature, topK, topP, label }, choose)) {
        text += decode(id);
        if (this.isBytes) bytes.push(this.symbols[id]);
        yield { text, whole: false };
      }
      if (distinct || novel) prefix.markTried();
      const isRepeat = (distinct || novel) && found.has(text); // as under another label
      const forms = () => [text.trimEnd(), text.trim()].map((form) => new TextEncoder().encode(form));
      if (isRepeat || (novel && (this.isBytes ? [bytes] : forms()).some((form) => this.isKnown(form)))) continue;
      found.add(text);
      made++;
      yield { text, whole: true };
    }
  }

  isKnown(bytes) {
    return this.known.has(hashItem(bytes));
  }

  sample(options) {
    const texts = [];
    for (const { text, whole } of this.generate(options)) if (whole) texts.push(text);
    return texts;
  }

  // Cuts a text into items, as the model's list was cut.
  splitItems(text) {
    const { items, separator } = this.list;
    const separators = [ITEM_SEPARATOR, separator?.trim(), items === "paragraph" ? "" : undefined];
    let parts = text.replace(/\n$/, "").split(items === "word" ? /\s+/ : "\n");
    if (items !== "word" && (this.multiline || separator)) {
      const groups = [[]];
      for (const line of parts) {
        if (separators.includes(line.trim())) groups.push([]);
        else groups.at(-1).push(line);
      }
      parts = this.multiline && items !== "line" ? groups.map((lines) => lines.join("\n")) : groups.flat();
    }
    // An item of several lines keeps its first line's indentation.
    const trim = (item) => (item.trim().includes("\n") ? item.replace(/^\s*\n/, "").trimEnd() : item.trim());
    return parts.filter((item) => item.trim() !== "").map((item) => (this.isBytes ? item : trim(item)));
  }

  score(text, options = {}) {
    checkOptions(options, "label and unseen");
    const { label, unseen: unseenRule = "cost" } = options;
    check(["cost", "skip"].includes(unseenRule), 'unseen must be "cost" or "skip"');
    const [cleaned, start] = [this.clean(text), this.startOf(label)];
    const sequences = this.list ? this.splitItems(cleaned).map((item) => [start, ...this.encode(item), this.end]) : [this.encode(cleaned)];
    let [total, symbols, unseen] = [0, 0, 0];
    for (const sequence of sequences) {
      const ids = sequence.filter((id) => id !== undefined);
      unseen += sequence.length - ids.length;
      const state = this.network.zeroState();
      for (let i = 1; i < ids.length; i++, symbols++) total -= this.network.forward(state, ids[i - 1])[ids[i]];
    }
    if (unseenRule === "cost") {
      total += unseen * Math.log(UNSEEN_ODDS * this.symbols.length);
      symbols += unseen;
    }
    check(symbols > 0, "scoring needs an item, or at least 2 symbols that the model knows");
    return { loss: total / symbols, symbols, ...(unseen > 0 && { unseen }) };
  }
}
