// The cells' formulas, for one unit at one position. The epilogues are those of package model,
// and a cell's stages are consecutive epilogues.

#define MAX_GATES 4

// A stage computes the gates from first_gate up to end_gate.
DEVICE int first_gate(int epilogue) { return epilogue == GRU_CANDIDATE ? 2 : 0; }

DEVICE int end_gate(int epilogue) {
    return epilogue == LSTM ? 4 : epilogue == GRU_CANDIDATE ? 3 : epilogue == GRU_GATES ? 2 : 1;
}

typedef struct {
    float h, c;
} State;

typedef struct {
    float gate[MAX_GATES];
    State state;
    float aux;
} Unit;

DEVICE float sigmoid(float x) { return reciprocal(1.0f + exp(-x)); }

// Some drivers' own tanh gives NaN for large arguments. The series keeps small results precise.
DEVICE float stable_tanh(float x) {
    float square = x * x;
    float series = x + x * square * (-1.0f / 3 + square * (2.0f / 15 - square * (17.0f / 315)));
    return square < 0.04f ? series : 2.0f * sigmoid(2.0f * x) - 1.0f;
}

// Turns the stage's gates from pre-activations into activations. A cell's last stage advances the state.
DEVICE Unit cell_forward(int epilogue, Unit u) {
    if (epilogue == LSTM) {
        u.gate[0] = sigmoid(u.gate[0]);
        u.gate[1] = sigmoid(u.gate[1]);
        u.gate[2] = stable_tanh(u.gate[2]);
        u.gate[3] = sigmoid(u.gate[3]);
        u.state.c = u.gate[1] * u.state.c + u.gate[0] * u.gate[2];
        u.aux = stable_tanh(u.state.c);
        u.state.h = u.gate[3] * u.aux;
    } else if (epilogue == GRU_GATES) {
        u.gate[0] = sigmoid(u.gate[0]);
        u.gate[1] = sigmoid(u.gate[1]);
        u.aux = u.gate[1] * u.state.h;
    } else if (epilogue == GRU_CANDIDATE) {
        u.gate[2] = stable_tanh(u.gate[2]);
        u.state.h += u.gate[0] * (u.gate[2] - u.state.h);
    } else { // epilogue == RNN
        u.gate[0] = stable_tanh(u.gate[0]);
        u.state.h = u.gate[0];
    }
    return u;
}

// Turns activations into the gradients of their pre-activations. The state is the one before the step.
// dout comes from the layer above, and sum through the matmul of the stage that ran next.
// dstate is the gradient that bypasses the matmuls: an LSTM's of c, a GRU's of h.
DEVICE Unit cell_backward(int epilogue, Unit u, float dout, float sum, float *dstate) {
    if (epilogue == LSTM) {
        float i = u.gate[0], f = u.gate[1], g = u.gate[2], o = u.gate[3];
        float dh = dout + sum;
        float dc = *dstate + dh * o * (1.0f - u.aux * u.aux);
        u.gate[0] = dc * g * i * (1.0f - i);
        u.gate[1] = dc * u.state.c * f * (1.0f - f);
        u.gate[2] = dc * i * (1.0f - g * g);
        u.gate[3] = dh * u.aux * o * (1.0f - o);
        *dstate = dc * f;
    } else if (epilogue == GRU_CANDIDATE) { // also finishes z, which only the new h depends on
        float z = u.gate[0], candidate = u.gate[2];
        float dh = dout + sum + *dstate;
        u.gate[0] = dh * (candidate - u.state.h) * z * (1.0f - z);
        u.gate[2] = dh * z * (1.0f - candidate * candidate);
        *dstate = dh * (1.0f - z);
    } else if (epilogue == GRU_GATES) {
        float r = u.gate[1];
        u.gate[1] = sum * u.state.h * r * (1.0f - r);
        *dstate += sum * r;
    } else { // epilogue == RNN
        u.gate[0] = (dout + sum) * (1.0f - u.gate[0] * u.gate[0]);
    }
    return u;
}

// Whether cell_backward turns a gate into its gradient.
DEVICE bool yields_gradient(int epilogue, int gate) {
    return epilogue == GRU_GATES ? gate == 1 : epilogue == GRU_CANDIDATE ? gate == 0 || gate == 2 : gate < end_gate(epilogue);
}
