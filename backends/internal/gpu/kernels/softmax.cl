// LANES threads share a position's logits [positions, padded_vocab], and record its loss in the
// batch's slot of the ring. results gets the log-probabilities [positions, vocab] or, in training,
// the logits' gradient times scale, as an operand [positions, padded_vocab].
KERNEL softmax_loss(GLOBAL float *results, GLOBAL const float *logits, GLOBAL float *losses, GLOBAL const uint *batch,
                    int positions, int vocab, int padded_vocab, int training, float scale) {
    SHARED float maxima[GROUP], sums[GROUP];
    int position = GLOBAL_THREAD / LANES, lane = THREAD % LANES, first_lane = THREAD - lane;
    int symbols = position < positions ? vocab : 0; // spare threads only keep the barriers
    logits += min(position, positions - 1) * padded_vocab;

    float largest = -FLT_MAX;
    for (int symbol = lane; symbol < symbols; symbol += LANES) largest = fmax(largest, logits[symbol]);
    maxima[THREAD] = largest;
    BARRIER();
    UNROLL for (int i = 0; i < LANES; i++) largest = fmax(largest, maxima[first_lane + i]);

    float sum = 0.0f;
    for (int symbol = lane; symbol < symbols; symbol += LANES) sum += exp(logits[symbol] - largest);
    sums[THREAD] = sum;
    BARRIER();
    sum = 0.0f;
    UNROLL for (int i = 0; i < LANES; i++) sum += sums[first_lane + i];

    float log_sum = log(sum);
    int target = batch_target(batch, positions, min(position, positions - 1));
    GLOBAL float *loss = losses + batch[BATCH_LOSSES];
    if (lane == 0 && symbols > 0 && target < 0) loss[position] = 0.0f;
    for (int symbol = lane; symbol < (symbols > 0 ? padded_vocab : 0); symbol += LANES) {
        float log_prob = logits[symbol] - largest - log_sum;
        if (symbol == target) loss[position] = -log_prob;
        if (training) {
            float gradient = target < 0 || symbol >= vocab ? 0.0f : exp(log_prob) - (symbol == target ? 1.0f : 0.0f);
            store_operand(PRECISION, (GLOBAL operand_t *)results, position * padded_vocab + symbol, gradient * scale);
        } else if (symbol < vocab) {
            results[position * vocab + symbol] = log_prob;
        }
    }
}
