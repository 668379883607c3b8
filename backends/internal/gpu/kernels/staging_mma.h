// How operands are staged for the tensor cores: as they lie in global memory, so that a copy moves
// a whole vector. The padding puts the rows that a warp reads at once in different banks. CUDA only.

#define WARP 32
#define LANE (THREAD % WARP)
#define STAGED_SIZE(lines) LARGER((lines) * (TILE_K + VECTOR), TILE_K * ((lines) + 8))

DEVICE int staged_index(Operand o, int lines, int line, int k) {
    return o.lines_are_rows ? line * (TILE_K + VECTOR) + k : k * (lines + 8) + line;
}

DEVICE uint shared_address(const void *pointer) { return (size_t)(const __attribute__((address_space(3))) void *)pointer; }

// Eight threads store at once, in the 128 bytes that the banks span. Where that takes several
// rows, they are as far apart as makes the padding add up to a row.
DEVICE Place place_of(Operand o, uint lines, int i) {
    uint row_vectors = (o.lines_are_rows ? TILE_K : lines) / VECTOR, padding_vectors = o.lines_are_rows ? 1 : 8 / VECTOR;
    uint together = LARGER(1, 8 / row_vectors), apart = row_vectors / padding_vectors, span = together * apart;
    uint number = THREAD / row_vectors;
    if (together > 1) number = number / span * span + number % span / together + number % together * apart;
    int row = number + i * (GROUP / row_vectors), column = THREAD % row_vectors * VECTOR;
    return o.lines_are_rows ? Place{row, column} : Place{column, row};
}

DEVICE void stage_vector(Operand o, int lines, Place p, float4 vector, operand_t *staged) {
    *(float4 *)(staged + staged_index(o, lines, p.line, p.k)) = vector;
}
