// Many time steps of a layer in one launch, for hidden sizes up to MAX_HIDDEN. Each group owns ROWS rows of
// the batch, so groups never wait for each other. GROUP_Z counts layers from first_layer, and each runs its
// span of time steps one span earlier than the layer below.
//
// Between two matmuls the whole group waits for the cell, so nothing else is done there. A thread
// keeps its units' state in registers, and does its loads and stores while other warps multiply.
//
// A header (loop_fma.h or loop_mma.h) multiplies, and defines:
//
//   OWNED_UNITS, owned_row, owned_unit   which of the group's units a thread takes through the cell
//   Loop, LOOP_VECTORS, start_loop       the weights, and the local memory that the group shares
//   set_operand                          gives a unit's value to the next matmul, which a barrier must precede
//   multiply_rows                        runs a stage's matmul; all threads call it
//   gate_sum                             a unit's result from one gate's weights

// One of a thread's units.
typedef struct {
    int group_row, row, unit;
    bool exists;
} Owned;

DEVICE Owned owned(Layer l, int i) {
    int group_row = owned_row(i), row = GROUP_X * ROWS + group_row, unit = owned_unit(i);
    Owned o = {group_row, row, unit, group_row < ROWS && row < l.rows && unit < l.hidden};
    return o;
}

// Runs the statement that follows for each i for which this thread has a unit, o.
#define EACH_OWNED(i, o) \
    UNROLL for (int i = 0; i < OWNED_UNITS; i++) for (Owned o = owned(l, i); o.exists; o.exists = false)

// What belongs to no unit of the layer stays zero.
DEVICE void clear(LOCAL float4 *values, int count) {
    for (int i = THREAD; i < count; i += GROUP) values[i] = 0.0f;
}

DEVICE void store_stage(Layer l, int stage, int t, int end, Owned o, Loaded results) {
    float factor = stage == LAST_STAGE ? dropout_factor(l, t, o.row, o.unit) : 1.0f;
    store_forward(l, stage, t, end, o.row, o.unit, results.unit, results.state_mask, factor);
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
    SHARED float4 memory[LOOP_VECTORS(FORWARD)];
    Layer l = LAYER(first_layer + GROUP_Z);
    int begin = first_t - GROUP_Z * span, end = min(begin + span, steps);
    Loop loop;
    start_loop(&loop, l, FORWARD, packed, memory);
    clear(memory, LOOP_VECTORS(FORWARD));
    BARRIER();

    Loaded in[OWNED_UNITS]; // after a stage, with its results
    State held[OWNED_UNITS];
    int symbol[OWNED_UNITS];
    EACH_OWNED(i, o) {
        symbol[i] = load_symbol(l, begin, o.row);
        held[i] = begin_state(l, begin, o.row, o.unit);
        set_operand(&loop, 0, o.group_row, o.unit, held[i].h);
    }
    for (int t = begin; t < end; t++) {
        UNROLL for (int stage = FIRST_STAGE; stage <= LAST_STAGE; stage++) {
            BARRIER();
            EACH_OWNED(i, o) {
                if (stage > FIRST_STAGE) {
                    store_stage(l, stage - 1, t, end, o, in[i]);
                } else {
                    Loaded next = load_inputs(l, t, o, &symbol[i]);
                    if (t > begin) store_stage(l, LAST_STAGE, t - 1, end, o, in[i]);
                    in[i] = next;
                }
            }
            multiply_rows(&loop, stage);
            EACH_OWNED(i, o) {
                Unit u = in[i].unit;
                u.state = held[i];
                UNROLL for (int g = 0; g < MAX_GATES; g++) {
                    if (g >= first_gate(stage) && g < end_gate(stage)) u.gate[g] += gate_sum(&loop, g, o.group_row, o.unit);
                }
                in[i].unit = u = cell_forward(stage, u);
                if (stage == LAST_STAGE) held[i] = after_reset(u.state, in[i].state_mask);
                set_operand(&loop, 0, o.group_row, o.unit, stage == LAST_STAGE ? held[i].h : u.aux);
            }
        }
    }
    EACH_OWNED(i, o) store_stage(l, LAST_STAGE, end - 1, end, o, in[i]);
}

KERNEL recur_backward(LAYER_PARAMETERS, GLOBAL const float4 *packed, int first_layer, int first_t, int span, BACKWARD_PARAMETERS) {
    SHARED float4 memory[LOOP_VECTORS(BACKWARD)];
    Layer l = LAYER(first_layer + GROUP_Z);
    int begin = first_t - GROUP_Z * span, end = min(begin + span, steps);
    Loop loop;
    start_loop(&loop, l, BACKWARD, packed, memory);
    clear(memory, LOOP_VECTORS(BACKWARD));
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
                UNROLL for (int g = 0; g < MAX_GATES; g++) {
                    if (g >= first_gate(stage) && g < end_gate(stage)) set_operand(&loop, g, o.group_row, o.unit, in[i].unit.gate[g]);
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
            multiply_rows(&loop, stage);
            EACH_OWNED(i, o) {
                sum[i] = 0.0f;
                UNROLL for (int g = 0; g < MAX_GATES; g++) {
                    if (g >= first_gate(stage) && g < end_gate(stage)) sum[i] += gate_sum(&loop, g, o.group_row, o.unit);
                }
            }
        }
    }
    EACH_OWNED(i, o) {
        dcell[dcell_index(l, o.row, o.unit)] = dstate[i];
        dcell[dcell_index(l, o.row, o.unit) + hidden] = sum[i];
    }
}
