// The persistent kernels' matmul on tensor cores, in 16 bits. persistent.cl describes the functions. CUDA only.
//
// The weights stay in registers, as fragment.h lays them out. The other operand's eight lines are the two rows
// of the batch, four times over: forward as copies, and backward once for each gate. So the four lanes of a
// quad get the sums of the same two units and two rows, and each lane takes one of those through the cell.

static_assert(ROWS == 2 && GROUP == FRAGMENT_THREADS, "a thread owns one unit of one row");

#define OWNED_UNITS 1
#define QUAD_LANE (THREAD % 4)

DEVICE int owned_row(int) { return QUAD_LANE % 2; }
DEVICE int owned_unit(int) { return fragment_unit(THREAD, QUAD_LANE); }

// The padding puts two lines in different banks. There are two operands, which take turns, so that a warp can
// write the next while others still read this one.
#define LINE_VECTORS (MAX_HIDDEN / VECTOR + 4)
#define LINES(direction) ((direction) == FORWARD ? ROWS : MAX_GATES * ROWS)
#define LOOP_VECTORS(direction) (2 * LINES(direction) * LINE_VECTORS)

typedef uint uint4 __attribute__((ext_vector_type(4)));

struct Loop {
    uint4 weights[MAX_GATES][GATE_FRAGMENTS];
    float sums[MAX_GATES];
    float4 *memory;
    int direction, turn; // turn is where the current operand starts
};

DEVICE void start_loop(Loop *loop, Layer l, int direction, const float4 *packed, float4 *memory) {
    // This serves only to wait for the loads here; see chunk_resident.h.
    uint arrived = 0;
    UNROLL for (int gate = 0; gate < end_gate(LAST_STAGE); gate++) {
        UNROLL for (int i = 0; i < GATE_FRAGMENTS; i++) {
            loop->weights[gate][i] = ((const uint4 *)packed)[fragment_index(l.index, direction, gate * GATE_FRAGMENTS + i, THREAD)];
            arrived ^= loop->weights[gate][i].x;
        }
    }
    ((uint *)dynamic_shared)[THREAD] = arrived;
    loop->memory = memory;
    loop->direction = direction;
    loop->turn = 0;
}

DEVICE void set_operand(Loop *loop, int gate, int row, int unit, float value) {
    store_operand(PRECISION, (operand_t *)(loop->memory + loop->turn + (gate * ROWS + row) * LINE_VECTORS), unit, value);
}

// In C++ a conditional between two elements chooses their address, which would take them out of the registers.
template <class T> DEVICE T either(bool first, T a, T b) { return first ? a : b; }

// One of the four sums that a lane has of a block.
DEVICE float block_sum(const float2 *block, int which) {
    float2 pair = either(which / 2 == 0, block[0], block[1]);
    return either<float>(which % 2 == 0, pair.x, pair.y);
}

DEVICE float from_quad_lane(float value, int lane) {
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 0x1c1f, 0xffffffff;" : "+f"(value) : "r"(lane));
    return value;
}

DEVICE void multiply_rows(Loop *loop, int stage) {
    int line = THREAD % 32 / 4 % LINES(loop->direction);
    const uint4 *own = (const uint4 *)(loop->memory + loop->turn + line * LINE_VECTORS + QUAD_LANE);
    loop->turn = LINES(loop->direction) * LINE_VECTORS - loop->turn;

    uint4 vectors[GATE_FRAGMENTS / 2];
    UNROLL for (int i = 0; i < GATE_FRAGMENTS / 2; i++) vectors[i] = own[4 * i];
    float2 blocks[MAX_GATES][2] = {};
    UNROLL for (int i = 0; i < GATE_FRAGMENTS; i++) {
        uint4 b = vectors[i / 2];
        UNROLL for (int gate = first_gate(stage); gate < end_gate(stage); gate++) {
            uint4 a = loop->weights[gate][i];
            multiply_fragment({{a.x, a.y, a.z, a.w}}, b[i % 2 * 2], b[i % 2 * 2 + 1], blocks[gate]);
        }
    }
    if (loop->direction == FORWARD) {
        UNROLL for (int gate = first_gate(stage); gate < end_gate(stage); gate++) loop->sums[gate] = block_sum(blocks[gate], QUAD_LANE);
        return;
    }
    // Only the lane whose number is a gate has that gate's lines. It sends each lane of the quad its sum. Backward, the
    // gates' sums are only added up, so they may stay in the order in which they arrive.
    float2 block[2] = {};
    UNROLL for (int gate = first_gate(stage); gate < end_gate(stage); gate++) {
        UNROLL for (int i = 0; i < 2; i++) block[i] = either(gate == QUAD_LANE, blocks[gate][i], block[i]);
    }
    float sum = block_sum(block, QUAD_LANE);
    UNROLL for (int i = 1; i < 4; i++) sum += from_quad_lane(block_sum(block, QUAD_LANE ^ i), QUAD_LANE ^ i);
    UNROLL for (int gate = first_gate(stage); gate < end_gate(stage); gate++) loop->sums[gate] = gate == first_gate(stage) ? sum : -0.0f;
}

DEVICE float gate_sum(const Loop *loop, int gate, int, int) { return loop->sums[gate]; }
