// Many time steps of a layer in one launch, for hidden sizes up to MAX_HIDDEN, and for the cell
// whose stages are FIRST_STAGE to LAST_STAGE. Each group owns ROWS rows of the batch, so groups never
// wait for each other. GROUP_Z counts layers from first_layer, and each runs its span of time
// steps one span earlier than the layer below.
//
// Between two matmuls the whole group waits for the cell, so nothing else is done there. A thread
// keeps its units' state in registers, and does its loads and stores while other warps multiply.

#define OWNED_UNITS LARGER(1, ROWS * MAX_HIDDEN / GROUP)
#define FORWARD_K MAX_HIDDEN // of one row's operand
#define BACKWARD_K (MAX_GATES * MAX_HIDDEN)

// One of a thread's units.
typedef struct {
    int group_row, row, unit;
    bool exists;
} Owned;

DEVICE Owned owned(Layer l, int i) {
    int group_row = (i * GROUP + THREAD) / MAX_HIDDEN, row = GROUP_X * ROWS + group_row, unit = (i * GROUP + THREAD) % MAX_HIDDEN;
    Owned o = {group_row, row, unit, group_row < ROWS && row < l.rows && unit < l.hidden};
    return o;
}

// Runs the statement that follows for each i for which this thread has a unit, o.
#define EACH_OWNED(i, o) \
    UNROLL for (int i = 0; i < OWNED_UNITS; i++) for (Owned o = owned(l, i); o.exists; o.exists = false)

// The stages are constants here, so that the time loop has no branch on the cell.
DEVICE Layer with_known_cell(Layer l) {
    l.first_stage = FIRST_STAGE;
    l.last_stage = LAST_STAGE;
    return l;
}

// What belongs to no unit of the layer stays zero.
DEVICE void clear(LOCAL float4 *values, int count) {
    for (int i = THREAD; i < count; i += GROUP) values[i] = 0.0f;
}

DEVICE float sum_partials(LOCAL const float4 *partial, int gate, Owned o) {
    LOCAL const float *slices = (LOCAL const float *)(partial + o.group_row * MAX_CHUNKS) + gate * MAX_SLICES * MAX_HIDDEN + o.unit;
    float sum = slices[0];
    UNROLL for (int slice = 1; slice < MAX_SLICES; slice++) sum += slices[slice * MAX_HIDDEN];
    return sum;
}

// Loads the inputs of time t, whose symbol is given, and replaces that with the next one.
DEVICE Loaded load_inputs(Layer l, int t, Owned o, int *symbol) {
    Loaded in = NOTHING_LOADED;
    in.unit = load_gates(l, in.unit, gate_inputs(l, t, o.row, o.unit, *symbol), 0, end_gate(LAST_STAGE));
    in.state_mask = load_state_mask(l, t + 1, o.row);
    *symbol = load_symbol(l, t + 1, o.row);
    return in;
}

KERNEL recur_forward(LAYER_PARAMETERS, GLOBAL const float4 *packed, int first_layer, int first_t, int span) {
    SHARED float4 partial[ROWS * MAX_CHUNKS], operand[ROWS * FORWARD_K / 4];
    LOCAL float *k_values = (LOCAL float *)operand;
    Layer given = LAYER(first_layer + GROUP_Z), l = with_known_cell(given);
    int begin = first_t - GROUP_Z * span, end = min(begin + span, steps);
    Weights weights;
    load_weights(&weights, l, FORWARD, packed);
    clear(partial, ROWS * MAX_CHUNKS);
    clear(operand, ROWS * FORWARD_K / 4);
    BARRIER();

    Loaded in[OWNED_UNITS]; // after a stage, with its results
    State held[OWNED_UNITS];
    int symbol[OWNED_UNITS];
    EACH_OWNED(i, o) {
        symbol[i] = load_symbol(l, begin, o.row);
        held[i] = begin_state(l, begin, o.row, o.unit);
        k_values[o.group_row * FORWARD_K + o.unit] = held[i].h;
    }
    for (int t = begin; t < end; t++) {
        UNROLL for (int stage = FIRST_STAGE; stage <= LAST_STAGE; stage++) {
            BARRIER();
            EACH_OWNED(i, o) {
                if (stage > FIRST_STAGE) {
                    store_forward(l, stage - 1, t, end, o.row, o.unit, in[i].unit, in[i].state_mask);
                } else {
                    Loaded next = load_inputs(l, t, o, &symbol[i]);
                    if (t > begin) store_forward(l, LAST_STAGE, t - 1, end, o.row, o.unit, in[i].unit, in[i].state_mask);
                    in[i] = next;
                }
            }
            multiply_chunks(&weights, stage, operand, FORWARD_K / 4, partial);
            BARRIER();
            EACH_OWNED(i, o) {
                Unit u = in[i].unit;
                u.state = held[i];
                UNROLL for (int g = 0; g < MAX_GATES; g++) {
                    if (g >= first_gate(stage) && g < end_gate(stage)) u.gate[g] += sum_partials(partial, g, o);
                }
                in[i].unit = u = cell_forward(stage, u);
                if (stage == LAST_STAGE) held[i] = after_reset(u.state, in[i].state_mask);
                k_values[o.group_row * FORWARD_K + o.unit] = stage == LAST_STAGE ? held[i].h : u.aux;
            }
        }
    }
    EACH_OWNED(i, o) store_forward(l, LAST_STAGE, end - 1, end, o.row, o.unit, in[i].unit, in[i].state_mask);
}

KERNEL recur_backward(LAYER_PARAMETERS, GLOBAL const float4 *packed, int first_layer, int first_t, int span, BACKWARD_PARAMETERS) {
    SHARED float4 partial[ROWS * MAX_CHUNKS], operand[ROWS * BACKWARD_K / 4];
    LOCAL float *k_values = (LOCAL float *)operand; // [ROWS, gates, padded_size]
    Layer given = LAYER(first_layer + GROUP_Z), l = with_known_cell(given);
    int begin = first_t - GROUP_Z * span, end = min(begin + span, steps);
    Weights weights;
    load_weights(&weights, l, BACKWARD, packed);
    clear(partial, ROWS * MAX_CHUNKS);
    clear(operand, ROWS * BACKWARD_K / 4);
    BARRIER();

    Loaded in[OWNED_UNITS];
    float dstate[OWNED_UNITS], sum[OWNED_UNITS], factor[OWNED_UNITS];
    EACH_OWNED(i, o) {
        dstate[i] = end < steps ? dcell[dcell_index(l, o.row, o.unit)] : 0.0f;
        sum[i] = end < steps ? dcell[dcell_index(l, o.row, o.unit) + hidden] : 0.0f;
        in[i] = load_backward(l, LAST_STAGE, end - 1, o.row, o.unit, douts);
        factor[i] = dropout_factor(l, end - 1, o.row, o.unit);
    }
    for (int t = end - 1; t >= begin; t--) {
        UNROLL for (int stage = LAST_STAGE; stage >= FIRST_STAGE; stage--) {
            EACH_OWNED(i, o) {
                in[i].unit = unit_backward(l, stage, in[i], factor[i], sum[i], &dstate[i]);
                LOCAL float *own = k_values + o.group_row * BACKWARD_K + o.unit;
                UNROLL for (int g = 0; g < MAX_GATES; g++) {
                    if (g >= first_gate(stage) && g < end_gate(stage)) own[g * padded_size(hidden)] = in[i].unit.gate[g];
                }
            }
            BARRIER();
            EACH_OWNED(i, o) {
                store_backward(l, stage, t, o.row, o.unit, in[i].unit, dgates);
                if (stage == FIRST_STAGE) {
                    in[i] = load_backward(l, LAST_STAGE, max(t - 1, begin), o.row, o.unit, douts);
                    factor[i] = dropout_factor(l, t - 1, o.row, o.unit);
                }
            }
            multiply_chunks(&weights, stage, operand, BACKWARD_K / 4, partial);
            BARRIER();
            EACH_OWNED(i, o) {
                sum[i] = 0.0f;
                UNROLL for (int g = 0; g < MAX_GATES; g++) {
                    if (g >= first_gate(stage) && g < end_gate(stage)) sum[i] += sum_partials(partial, g, o);
                }
            }
        }
    }
    EACH_OWNED(i, o) {
        dcell[dcell_index(l, o.row, o.unit)] = dstate[i];
        dcell[dcell_index(l, o.row, o.unit) + hidden] = sum[i];
    }
}
