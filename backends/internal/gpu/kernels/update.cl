// The updates that go element by element. Package engine has their formulas.

// Adds up one value from each thread. Only thread 0 gets the sum.
DEVICE float group_sum(LOCAL float *sums, float value) {
    sums[THREAD] = value;
    BARRIER();
    for (int i = THREAD + LANES; THREAD < LANES && i < GROUP; i += LANES) value += sums[i];
    if (THREAD < LANES) sums[THREAD] = value;
    BARRIER();
    for (int i = 1; THREAD == 0 && i < LANES; i++) value += sums[i];
    return value;
}

// Group i sums the squares of every SQUARE_GROUPS-th run of the gradient into squares[i].
KERNEL sum_squares(GLOBAL float *squares, GLOBAL const float *grads, int size) {
    SHARED float sums[GROUP];
    float sum = 0.0f;
    for (int i = GLOBAL_THREAD; i < size; i += SQUARE_GROUPS * GROUP) sum += grads[i] * grads[i];
    sum = group_sum(sums, sum);
    if (THREAD == 0) squares[GROUP_X] = sum;
}

// One group lowers the batch's GRAD_NORM_SCALE from the 1 that the host sent, if the gradient's L2 norm is over the limit.
KERNEL limit_norm(GLOBAL uint *batch, GLOBAL const float *squares) {
    SHARED float sums[GROUP];
    float sum = 0.0f;
    for (int i = THREAD; i < SQUARE_GROUPS; i += GROUP) sum += squares[i];
    float actual = sqrt(group_sum(sums, sum)), limit = setting(batch, MAX_GRAD_NORM);
    if (THREAD == 0 && actual > limit) batch[GRAD_NORM_SCALE] = as_uint(limit / actual);
}

DEVICE float clipped(GLOBAL const uint *batch, float g) {
    float limit = setting(batch, BATCH_CLIP);
    g *= setting(batch, GRAD_NORM_SCALE);
    return g > limit ? limit : g < -limit ? -limit : g; // unlike fmin and fmax, this keeps a NaN
}

DEVICE float advance_square(GLOBAL const uint *batch, GLOBAL float *square, float g) {
    float decay = setting(batch, BATCH_DECAY);
    return *square = decay * *square + (1.0f - decay) * g * g;
}

KERNEL rmsprop(GLOBAL float *params, GLOBAL const float *grads, GLOBAL float *moments, GLOBAL const uint *batch, int size) {
    int i = GLOBAL_THREAD;
    if (i >= size) return;
    float g = clipped(batch, grads[i]);
    params[i] -= setting(batch, BATCH_LEARNING_RATE) * g / (sqrt(advance_square(batch, moments + i, g)) + EPSILON);
}

// count parameters from first on. From the word role on, the batch has the share of them that weight decay leaves, and their
// multiple of the learning rate. Go's adamTable writes these.
typedef struct {
    int first, count, role;
} AdamTensor;

// GROUP_Y chooses the tensor, which the launch's threads stride over. The momenta follow size mean squares in moments.
KERNEL adamw(GLOBAL float *params, GLOBAL const float *grads, GLOBAL float *moments, GLOBAL const uint *batch, int size,
             GLOBAL const AdamTensor *tensors, int threads) {
    AdamTensor tensor = tensors[GROUP_Y];
    float lr = setting(batch, BATCH_LEARNING_RATE) * setting(batch, tensor.role + 1) * setting(batch, BATCH_MOMENTUM_CORRECTION);
    float keep = setting(batch, tensor.role);
    for (int i = tensor.first + GLOBAL_THREAD; i < tensor.first + tensor.count; i += threads) {
        float g = clipped(batch, grads[i]);
        float square = advance_square(batch, moments + i, g) * setting(batch, BATCH_SQUARE_CORRECTION);
        float momentum = moments[size + i] = MOMENTUM * moments[size + i] + (1.0f - MOMENTUM) * g;
        params[i] = keep * params[i] - lr * momentum / (sqrt(square) + EPSILON);
    }
}

// Sets row GROUP_X of matrix GROUP_Y's X, in xs [matrices, width, hidden], whose padding stays zero.
KERNEL muon_momentum(GLOBAL float *xs, GLOBAL const float *grads, GLOBAL float *moments, GLOBAL const uint *batch, int size,
                     GLOBAL const Matrix *matrices, int units, int hidden, int width, int scales_rows) {
    SHARED float sums[GROUP + 1]; // The last one gives all threads the row's length.
    Matrix m = matrices[GROUP_Y];
    float squares = 0.0f;
    xs += (GROUP_Y * width + padded_row(m, GROUP_X)) * hidden;
    for (int column = THREAD; column < units; column += GROUP) {
        int i = m.weight + GROUP_X * units + column;
        float g = clipped(batch, grads[i]);
        float momentum = moments[size + i] = MOMENTUM * moments[size + i] + g;
        float x = xs[column] = g + MOMENTUM * momentum;
        squares += x * x;
    }
    squares = group_sum(sums, squares);
    if (THREAD == 0) sums[GROUP] = sqrt(squares) + MUON_EPSILON;
    BARRIER();
    for (int column = THREAD; scales_rows && column < units; column += GROUP) xs[column] /= sums[GROUP];
}

// The factor that gives matrix GROUP_X's X a norm of 1, from the trace of its G. X and G themselves are left as they are.
KERNEL muon_normalizer(GLOBAL float *normalizers, GLOBAL const float *gs, int hidden) {
    SHARED float sums[GROUP];
    float trace = 0.0f;
    for (int i = THREAD; i < hidden; i += GROUP) trace += gs[(GROUP_X * hidden + i) * hidden + i];
    trace = group_sum(sums, trace);
    if (THREAD == 0) normalizers[GROUP_X] = 1.0f / (sqrt(trace) + MUON_EPSILON);
}
