// One stage of one time step in a launch, for any hidden size. GROUP_X numbers a tile's rows, and
// GROUP_Y its units.
//
// GROUP_Z counts weight matrices from first_matrix, as matrix.h numbers them, and each is one time
// step behind the one before. A recurrent matrix has the cell as its epilogue. With the input
// matrices between them, one launch advances all layers.

// A thread loads for this many of its units once the matmul's first copies are on their way, which hides the latency.
// One that keeps more than 16 sums in fp32 has no registers to spare on Intel's GPUs.
#define MAX_EARLY (GROUP < 128 || (PRECISION == FP32 && PART_M * PART_N > 16) ? 1 : 4)
#define EARLY(units) SMALLER(LARGER((units) * TILE_M / GROUP, 1), MAX_EARLY)
#define EARLY_FORWARD EARLY(TILE_N / MAX_GATES)
#define EARLY_BACKWARD EARLY(TILE_N)

#define STEP_PARAMETERS GLOBAL const operand_t *weights, int launched_stage, int first_matrix, int first_t

// The compiler sees that this is one of the cell's stages, which for most cells makes it a constant.
DEVICE int known_stage(int stage) { return stage == LAST_STAGE ? LAST_STAGE : FIRST_STAGE; }

// One unit of one row, in a tile that has 1 << shift units.
typedef struct {
    int m, n, row, unit;
    bool exists;
} Item;

DEVICE Item item_of(Layer l, int shift, int number) {
    int m = number >> shift, n = number & ((1 << shift) - 1), row = GROUP_X * TILE_M + m, unit = (GROUP_Y << shift) + n;
    Item item = {m, n, row, unit, m < TILE_M && row < l.rows && unit < l.hidden};
    return item;
}

// GROUP_Z is the layer.
KERNEL step_begin(LAYER_PARAMETERS) {
    Layer l = LAYER(GROUP_Z);
    if (GLOBAL_THREAD < rows * hidden) begin_state(l, 0, GLOBAL_THREAD / hidden, GLOBAL_THREAD % hidden);
}

DEVICE int item_symbol(Layer l, int t, Item item) { return l.index == 0 && item.exists ? load_symbol(l, t, item.row) : 0; }

DEVICE Loaded load_forward(Layer l, int stage, int t, Item item, int symbol, bool recurrent, GLOBAL const float *biases) {
    Loaded in = NOTHING_LOADED;
    if (!item.exists) return in;
    GLOBAL const float *inputs = biases + l.index * l.width + item.unit;
    if (recurrent) {
        inputs = gate_inputs(l, t, item.row, item.unit, symbol);
        in.unit = load_gates(l, in.unit, l.gates + gate_index(l, t, item.row, item.unit), 0, first_gate(stage));
        in.unit.state = load_state(l, t, item.row, item.unit);
        in.state_mask = load_state_mask(l, t + 1, item.row);
    }
    in.unit = load_gates(l, in.unit, inputs, first_gate(stage), end_gate(stage));
    return in;
}

// The dropout factors of count items, from number first on. Their long hash is done while the copies arrive.
DEVICE void set_factors(Layer l, int t, int shift, int first, int count, float *factor) {
    UNROLL for (int i = 0; i < MAX_EARLY; i++) {
        if (i >= count) continue;
        Item item = item_of(l, shift, first + i * GROUP);
        factor[i] = dropout_factor(l, t, item.row, item.unit);
    }
}

// A tile's columns are a run of 1 << run_shift units from each of the stage's gates.
KERNEL step_forward(LAYER_PARAMETERS, STEP_PARAMETERS, GLOBAL const float *biases) {
    DECLARE_TILE(tile);
    int stage = known_stage(launched_stage), matrix = first_matrix + GROUP_Z, t = first_t - GROUP_Z;
    int run_shift = TILE_N_SHIFT - (end_gate(stage) - first_gate(stage)) / 2; // a stage has 1, 2 or 4 gates
    bool recurrent = matrix % 2 == 0;
    Layer l = LAYER((matrix + 1) / 2);
    int symbols[EARLY_FORWARD];
    UNROLL for (int i = 0; i < EARLY_FORWARD; i++) symbols[i] = item_symbol(l, t, item_of(l, run_shift, i * GROUP + THREAD));

    int at = unit_index(l, t, 0, 0);
    GLOBAL const operand_t *inputs = !recurrent ? output + (at - layer_size(l)) : stage == FIRST_STAGE ? h + at : gated_h + at;
    Operand weight = rows_of(weights + (matrix * width + first_gate(stage) * hidden) * hidden, hidden, GROUP_Y << run_shift, hidden);
    weight.run_shift = run_shift;
    weight.run_stride = hidden * hidden;
    Pipeline pipeline;
    start_pipeline(&pipeline, rows_of(inputs, hidden, GROUP_X * TILE_M, rows), weight, hidden, tile);
    Loaded in[EARLY_FORWARD];
    float factor[EARLY_FORWARD];
    UNROLL for (int i = 0; i < EARLY_FORWARD; i++) {
        in[i] = load_forward(l, stage, t, item_of(l, run_shift, i * GROUP + THREAD), symbols[i], recurrent, biases);
    }
    set_factors(l, t, run_shift, THREAD, EARLY_FORWARD, factor);
    finish_and_share(&pipeline, tile);

    for (int done = 0; done < TILE_M << run_shift; done += EARLY_FORWARD * GROUP) {
        int first = done + THREAD;
        UNROLL for (int i = 0; i < EARLY_FORWARD; i++) {
            Item item = item_of(l, run_shift, first + i * GROUP);
            if (done > 0) in[i] = load_forward(l, stage, t, item, item_symbol(l, t, item), recurrent, biases);
        }
        if (done > 0) set_factors(l, t, run_shift, first, EARLY_FORWARD, factor);
        // Even the items that do not exist are computed, so that no branch keeps the others from overlapping.
        UNROLL for (int i = 0; i < EARLY_FORWARD; i++) {
            Item item = item_of(l, run_shift, first + i * GROUP);
            UNROLL for (int g = 0; g < MAX_GATES; g++) {
                if (g < first_gate(stage) || g >= end_gate(stage)) continue;
                in[i].unit.gate[g] += tile_result(tile, item.m % TILE_M, ((g - first_gate(stage)) << run_shift) + item.n);
            }
        }
        if (recurrent) {
            UNROLL for (int i = 0; i < EARLY_FORWARD; i++) {
                in[i].unit = cell_forward(stage, in[i].unit);
                SETTLE(in[i].unit.state.h);
            }
        }
        UNROLL for (int i = 0; i < EARLY_FORWARD; i++) {
            Item item = item_of(l, run_shift, first + i * GROUP);
            if (!item.exists) continue;
            if (recurrent) store_forward(l, stage, t, steps, item.row, item.unit, in[i].unit, in[i].state_mask, factor[i]);
            else store_gates(l, stage, t, item.row, item.unit, in[i].unit);
        }
    }
}

// Loads a thread's next EARLY_BACKWARD items. No dstate comes from beyond the last time step.
DEVICE void load_items(Layer l, int stage, int t, int first, bool has_dstate, GLOBAL const float *douts, GLOBAL const float *dcell,
                       Loaded *in, float *dstate, float *factor) {
    UNROLL for (int i = 0; i < EARLY_BACKWARD; i++) {
        Item item = item_of(l, TILE_N_SHIFT, first + i * GROUP);
        if (!item.exists) continue;
        in[i] = load_backward(l, stage, t, item.row, item.unit, douts);
        dstate[i] = has_dstate ? dcell[dcell_index(l, item.row, item.unit)] : 0.0f;
    }
    set_factors(l, t, TILE_N_SHIFT, first, EARLY_BACKWARD, factor);
}

// A recurrent matrix brings back the gradient of the stage that ran next. An input matrix takes
// all gates at once, in the launch of the first stage, and gives the douts of the layer below.
KERNEL step_backward(LAYER_PARAMETERS, STEP_PARAMETERS, BACKWARD_PARAMETERS) {
    DECLARE_TILE(tile);
    int stage = known_stage(launched_stage), matrix = first_matrix + GROUP_Z, t = first_t - GROUP_Z;
    bool recurrent = matrix % 2 == 0;
    Layer l = LAYER((matrix + 1) / 2);

    int next = stage == LAST_STAGE ? FIRST_STAGE : LAST_STAGE, next_t = t + (recurrent && stage == LAST_STAGE);
    int first_column = recurrent ? first_gate(next) * hidden : 0, end_column = recurrent ? end_gate(next) * hidden : width;
    bool multiplies = recurrent ? next_t < steps : stage == FIRST_STAGE;

    Pipeline pipeline;
    start_pipeline(&pipeline, rows_of(dgates + gate_index(l, min(next_t, steps - 1), 0, first_column), width, GROUP_X * TILE_M, rows),
                   columns_of(weights + (matrix * width + first_column) * hidden, hidden, GROUP_Y * TILE_N, hidden),
                   multiplies ? end_column - first_column : 0, tile);
    Loaded in[EARLY_BACKWARD];
    float dstate[EARLY_BACKWARD], factor[EARLY_BACKWARD];
    if (recurrent) load_items(l, stage, t, THREAD, multiplies, douts, dcell, in, dstate, factor);
    finish_and_share(&pipeline, tile);

    for (int done = 0; done < TILE_M * TILE_N; done += EARLY_BACKWARD * GROUP) {
        int first = done + THREAD;
        if (recurrent && done > 0) load_items(l, stage, t, first, multiplies, douts, dcell, in, dstate, factor);
        float sums[EARLY_BACKWARD];
        UNROLL for (int i = 0; i < EARLY_BACKWARD; i++) {
            Item item = item_of(l, TILE_N_SHIFT, first + i * GROUP);
            sums[i] = tile_result(tile, item.m % TILE_M, item.n);
            SETTLE(sums[i]);
        }
        UNROLL for (int i = 0; i < EARLY_BACKWARD; i++) {
            Item item = item_of(l, TILE_N_SHIFT, first + i * GROUP);
            if (!item.exists) continue;
            if (recurrent) {
                Unit u = unit_backward(l, stage, in[i], factor[i], sums[i], &dstate[i]);
                store_backward(l, stage, t, item.row, item.unit, u, dgates);
                dcell[dcell_index(l, item.row, item.unit)] = dstate[i];
            } else if (multiplies) {
                douts[unit_index(l, t, item.row, item.unit) - layer_size(l)] = sums[i];
            }
        }
    }
}
