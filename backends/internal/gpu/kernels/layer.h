// Moves one unit of a recurrent layer between memory and the cell's formulas, with the first
// layer's table look-up, dropout, resets and the hidden state.
//
// Loads are kept apart from their use. A thread stalls at the first use of a load, so a kernel
// can put its matmul in between.
//
// A module runs one cell, whose stages are FIRST_STAGE to LAST_STAGE.
// It has GATES gates, and STATES vectors of state.
//
// hidden is the padded size, and width is gates * hidden. A unit of the padding has weights of
// zero, so it computes zeros like any other. Each array holds all layers.

typedef struct {
    GLOBAL const uint *batch;
    GLOBAL const float *table; // [vocab, width]: the first layer's input weights plus biases
    GLOBAL float *gates;       // [layers, positions, width]: input matmuls, then activations
    // These are [layers, positions, hidden].
    GLOBAL float *state;        // before each position: an LSTM's c, or else h
    GLOBAL float *tanh_c;       // an LSTM's aux
    GLOBAL operand_t *h;        // before each position
    GLOBAL operand_t *gated_h;  // a GRU's aux
    GLOBAL operand_t *output;   // h after each position, with dropout
    GLOBAL float *hidden_state;        // [rows, layers, states, units]
    int layers;
    int rows, steps, units, hidden, width;
    int first_row; // in the global batch
    uint drop_threshold;
    float keep_scale;
    int precision;
    int index;
    uint step_key;
} Layer;

// A kernel takes LAYER_PARAMETERS, and starts with: Layer l = LAYER(index);
#define LAYER_PARAMETERS                                                                                      \
    GLOBAL const uint *batch, GLOBAL const float *table, GLOBAL float *gates, GLOBAL float *state,            \
    GLOBAL float *tanh_c, GLOBAL operand_t *h, GLOBAL operand_t *gated_h, GLOBAL operand_t *output,           \
    GLOBAL float *hidden_state, int layers, int rows, int steps, int units,                                   \
    int hidden, int width, int first_row, uint drop_threshold, float keep_scale, int precision
#define LAYER(index)                                                                                          \
    {batch, table, gates, state, tanh_c, h, gated_h, output, hidden_state, layers, rows,                      \
     steps, units, hidden, width, first_row, drop_threshold, keep_scale, precision, index, batch[BATCH_KEY]}

#define HAS_C (STATES == 2)

// Equals engine.Mix.
DEVICE uint mix_hash(uint key, int value) {
    uint x = key + ((uint)value + 1u) * MIX_STRIDE;
    x = (x ^ (x >> 16)) * MIX_FIRST;
    x = (x ^ (x >> 13)) * MIX_SECOND;
    return x ^ (x >> 16);
}

DEVICE float dropout_factor(Layer l, int t, int row, int unit) {
    if (l.drop_threshold == 0) return l.keep_scale;
    uint key = mix_hash(mix_hash(mix_hash(l.step_key, l.index), t), l.first_row + row);
    float factor = (mix_hash(key, unit) >> 8) < l.drop_threshold ? 0.0f : l.keep_scale;
    SETTLE(factor); // or the compiler hashes even without dropout
    return factor;
}

DEVICE int layer_size(Layer l) { return l.steps * l.rows * l.hidden; }
DEVICE int unit_index(Layer l, int t, int row, int unit) { return ((l.index * l.steps + t) * l.rows + row) * l.hidden + unit; }
DEVICE int gate_index(Layer l, int t, int row, int unit) { return ((l.index * l.steps + t) * l.rows + row) * l.width + unit; }

// Past the end of the batch, these two give the last time step's values.
DEVICE int load_symbol(Layer l, int t, int row) { return batch_input(l.batch, min(t, l.steps - 1) * l.rows + row); }
DEVICE uint load_state_mask(Layer l, int t, int row) {
    return batch_state_mask(l.batch, l.steps * l.rows, min(t, l.steps - 1) * l.rows + row);
}

DEVICE GLOBAL float *saved(Layer l, int row, int unit) {
    return l.hidden_state + (row * l.layers + l.index) * STATES * l.units + unit;
}

// A cell reads either h or c of its old state, so one value serves for both.
DEVICE State load_state(Layer l, int t, int row, int unit) {
    float value = l.state[unit_index(l, t, row, unit)];
    State s = {value, value};
    return s;
}

DEVICE float masked(float x, uint mask) { return as_float(as_uint(x) & mask); }

DEVICE State after_reset(State s, uint state_mask) {
    State next = {masked(s.h, state_mask), masked(s.c, state_mask)};
    return next;
}

// Makes s the state before time t.
DEVICE void store_state(Layer l, int t, int row, int unit, State s) {
    l.state[unit_index(l, t, row, unit)] = HAS_C ? s.c : s.h;
    store_operand(l.precision, l.h, unit_index(l, t, row, unit), s.h);
}

// Starts time t from the hidden state.
DEVICE State begin_state(Layer l, int t, int row, int unit) {
    State s = {0.0f, 0.0f};
    if (unit < l.units) s.h = *saved(l, row, unit);
    if (unit < l.units && HAS_C) s.c = saved(l, row, unit)[l.units];
    s = after_reset(s, load_state_mask(l, t, row));
    store_state(l, t, row, unit, s);
    return s;
}

// What a stage reads of one unit at one position.
typedef struct {
    Unit unit;
    float dout;      // the gradient of its output, before dropout
    uint state_mask; // before the next time step
} Loaded;

#define NOTHING_LOADED {{{0.0f, 0.0f, 0.0f, 0.0f}, {0.0f, 0.0f}, 0.0f}, 0.0f, 0}

// Loads the gates from first up to end. from points at the unit's first gate.
DEVICE Unit load_gates(Layer l, Unit u, GLOBAL const float *from, int first, int end) {
    UNROLL for (int g = 0; g < MAX_GATES; g++) {
        if (g >= first && g < end) u.gate[g] = from[g * l.hidden];
    }
    return u;
}

DEVICE void store_gates(Layer l, int stage, int t, int row, int unit, Unit u) {
    UNROLL for (int g = 0; g < MAX_GATES; g++) {
        if (g >= first_gate(stage) && g < end_gate(stage)) l.gates[gate_index(l, t, row, unit) + g * l.hidden] = u.gate[g];
    }
}

// Where a unit's gates start from: their biases and input matmul.
DEVICE GLOBAL const float *gate_inputs(Layer l, int t, int row, int unit, int symbol) {
    if (l.index == 0) return l.table + symbol * l.width + unit;
    return l.gates + gate_index(l, t, row, unit);
}

// Stores what a stage has computed, given the unit's dropout factor. The state after time step end - 1 goes to hidden_state.
DEVICE void store_forward(Layer l, int stage, int t, int end, int row, int unit, Unit u, uint state_mask, float factor) {
    int at = unit_index(l, t, row, unit);
    store_gates(l, stage, t, row, unit, u);
    if (HAS_C) l.tanh_c[at] = u.aux;
    if (FIRST_STAGE < LAST_STAGE && stage == FIRST_STAGE) {
        store_operand(l.precision, l.gated_h, at, u.aux);
        return;
    }
    store_operand(l.precision, l.output, at, u.state.h * factor);
    if (t + 1 < end) {
        store_state(l, t + 1, row, unit, after_reset(u.state, state_mask));
    } else if (unit < l.units) {
        *saved(l, row, unit) = u.state.h;
        if (HAS_C) saved(l, row, unit)[l.units] = u.state.c;
    }
}

// The backward kernels take these too. In 32 bits, dgates is the same buffer as gates.
//   douts   [layers, positions, hidden]: the gradient of output
//   dgates  [layers, positions, width]: the gradient of the gates before their activation
//   dcell  [layers, rows, 2, hidden]: the dstate and the sum of cell_backward, between launches
#define BACKWARD_PARAMETERS GLOBAL float *douts, GLOBAL operand_t *dgates, GLOBAL float *dcell

DEVICE int dcell_index(Layer l, int row, int unit) { return (l.index * l.rows + row) * 2 * l.hidden + unit; }

DEVICE Loaded load_backward(Layer l, int stage, int t, int row, int unit, GLOBAL const float *douts) {
    Loaded in = NOTHING_LOADED;
    in.unit = load_gates(l, in.unit, l.gates + gate_index(l, t, row, unit), 0, end_gate(stage));
    in.unit.state = load_state(l, t, row, unit);
    if (HAS_C) in.unit.aux = l.tanh_c[unit_index(l, t, row, unit)];
    in.dout = douts[unit_index(l, t, row, unit)];
    in.state_mask = load_state_mask(l, t + 1, row);
    return in;
}

// Runs a stage backward, given the unit's dropout factor. Nothing comes back through a reset.
DEVICE Unit unit_backward(Layer l, int stage, Loaded in, float factor, float sum, float *dstate) {
    if (stage == LAST_STAGE) {
        sum = masked(sum, in.state_mask);
        *dstate = masked(*dstate, in.state_mask);
    }
    return cell_backward(stage, in.unit, in.dout * factor, sum, dstate);
}

DEVICE void store_backward(Layer l, int stage, int t, int row, int unit, Unit u, GLOBAL operand_t *dgates) {
    UNROLL for (int g = 0; g < MAX_GATES; g++) {
        float gradient = u.gate[g];
        if (FIRST_STAGE < LAST_STAGE) SETTLE(gradient); // or the compiler indexes u by the stage, outside the registers
        if (yields_gradient(stage, g)) store_operand(l.precision, dgates, gate_index(l, t, row, unit) + g * l.hidden, gradient);
    }
}
