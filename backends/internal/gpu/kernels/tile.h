// A group multiplies TILE_M lines of one operand by TILE_N lines of another, TILE_K k-steps at a
// time. SLICES teams of threads share those k-steps, which keeps a small tile's threads busy.
//
// Two headers follow this one. The first (tile_fma.h or tile_mma.h) multiplies the k-steps that
// are staged in local memory, and defines:
//
//   STAGED_SIZE(lines)          the operands that a stage holds of one matrix
//   place_of, stage_vector      which vectors a thread copies, and how they are staged
//   run_t, RUNS                 a thread's sums are RUNS runs of neighbouring columns
//   run_row(i), run_column(i)   where those lie in the tile
//   multiply_stage
//
// The second (pipeline_registers.h or pipeline_async.h) feeds it from global memory, and defines:
//
//   Pipeline                    the copies of both operands
//   start_pipeline              asks for the first k-steps
//   finish_pipeline             multiplies all k-steps, after which the tile's memory is free again
//
// All threads call both functions. What they load in between arrives while they multiply.

#define SLICE (THREAD / (GROUP / SLICES))
#define SLICE_K (TILE_K / SLICES)
#define STAGE_SIZE (STAGED_SIZE(TILE_M) + STAGED_SIZE(TILE_N))
#define PIPELINE_BYTES (STAGES * STAGE_SIZE * OPERAND_BYTES)
#define COPIES(lines) ((lines) * TILE_K / (VECTOR * GROUP)) // vectors for each thread in a stage
#define MAX_COPIES COPIES(LARGER(TILE_M, TILE_N))

// A tile's local memory. Only CUDA has the dynamic kind, which a tile of over 48 KiB needs.
#if SHARED_BYTES > 0
#define DECLARE_LOCAL(name, bytes)                                      \
    static_assert((bytes) <= SHARED_BYTES, "see tile.sharedBytes in Go"); \
    float4 *name = dynamic_shared
#else
#define DECLARE_LOCAL(name, bytes) SHARED float4 name[(bytes) / 16]
#endif

// Rows come in runs of 1 << run_shift, so that one tile can hold the same units of
// several gates. Lines and k-steps that lie outside the matrix count as zero.
typedef struct {
    GLOBAL const operand_t *data; // the tile's first line
    int lines;                    // how many of each run exist
    bool lines_are_rows;          // else they are the matrix's columns
    int stride;                   // from row to row
    int run_shift, run_stride;
} Operand;

#define ONE_RUN 16

// The lines from first on of a matrix [lines, stride], whose k-steps lie along its rows.
DEVICE Operand rows_of(GLOBAL const operand_t *matrix, int stride, int first, int lines) {
    Operand o = {matrix + first * stride, lines - first, true, stride, ONE_RUN, 0};
    return o;
}

// The lines from first on of a matrix [depth, stride], whose k-steps lie along its columns.
DEVICE Operand columns_of(GLOBAL const operand_t *matrix, int stride, int first, int lines) {
    Operand o = {matrix + first, lines - first, false, stride, ONE_RUN, 0};
    return o;
}

// Where a vector starts in a stage.
typedef struct {
    int line, k;
} Place;

// A vector that a thread copies in each turn. All is worked out before the loop, which then only
// advances an index and makes one comparison.
typedef struct {
    uint index; // unsigned, or compilers widen it to a pointer, in twice the registers
    int end_k; // in a turn whose first k-step is not below this, the vector is zero
} Copy;

DEVICE Copy plan_copy(Operand o, Place p, int depth) {
    int line_in_run = p.line & ((1 << o.run_shift) - 1);
    int index = o.lines_are_rows ? (p.line >> o.run_shift) * o.run_stride + line_in_run * o.stride + p.k : p.k * o.stride + p.line;
    Copy c = {(uint)index, line_in_run < o.lines ? depth - p.k : 0};
    return c;
}

DEVICE int turn_stride(Operand o) { return o.lines_are_rows ? TILE_K : TILE_K * o.stride; }
