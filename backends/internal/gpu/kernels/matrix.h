// The weight matrices other than the embedding are numbered in the order of the forward pass:
// 2l is layer l's recurrent weight, 2l - 1 its input weight, and the decoder's is the last.
// The engine's copies of a matrix pad each gate's rows, and the columns, to a multiple of PADDING.

#define NO_BIAS (-1)

// Mirrors Go's type matrix. Offsets are in floats.
typedef struct {
    int weight, bias, other_bias; // in the flat buffer
    int gates, gate_rows, padded_gate_rows;
} Matrix;

DEVICE int padded_row(Matrix m, int row) { return row / m.gate_rows * m.padded_gate_rows + row % m.gate_rows; }

// The reverse of padded_row. It is negative for padding.
DEVICE int plain_row(Matrix m, int padded) {
    int gate = padded / m.padded_gate_rows, row = padded % m.padded_gate_rows;
    return gate < m.gates && row < m.gate_rows ? gate * m.gate_rows + row : -1;
}

// The copies lie one below the other. A band is PADDING of their rows, which therefore share a matrix and a gate.
typedef struct {
    Matrix m;
    int matrix;
    int first_row, rows; // in the flat buffer's matrix, without the padding
} Band;

DEVICE Band band_of(GLOBAL const Matrix *matrices, int decoder, int width, int number) {
    Band band;
    band.matrix = min(number * PADDING / width, decoder);
    band.m = matrices[band.matrix];
    int padded = number * PADDING - band.matrix * width, in_gate = padded % band.m.padded_gate_rows;
    band.first_row = padded / band.m.padded_gate_rows * band.m.gate_rows + in_gate;
    band.rows = min(band.m.gate_rows - in_gate, PADDING);
    return band;
}
