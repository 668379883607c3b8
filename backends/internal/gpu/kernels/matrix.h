// The weight matrices other than the embedding are numbered in the order of the forward pass:
// 2l is layer l's recurrent weight, 2l - 1 its input weight, and the decoder's is the last.
// The engine's copies of a matrix pad each gate's rows, and the columns, to a multiple of PADDING.

#define NO_BIAS (-1)

// Mirrors Go's type matrix. Offsets are in floats.
typedef struct {
    int weight, bias, other_bias; // in the flat buffer
    int gates, gate_rows, padded_gate_rows;
    int partials, splits; // where the partial sums of its gradient start, and how many there are
} Matrix;

DEVICE int padded_row(Matrix m, int row) { return row / m.gate_rows * m.padded_gate_rows + row % m.gate_rows; }

// The reverse of padded_row. It is negative for padding.
DEVICE int plain_row(Matrix m, int padded) {
    int gate = padded / m.padded_gate_rows, row = padded % m.padded_gate_rows;
    return gate < m.gates && row < m.gate_rows ? gate * m.gate_rows + row : -1;
}
