// Package cpu is the engine that trains on the processor's cores.
//
// Start at step.go, which shows one training step. A step has four phases, each a list of tasks
// for one pool of workers:
//
//   - the forward and backward passes, split by rows of the batch and, if need be, by columns
//   - the weight gradients, split by blocks of the result
//   - the optimizer's update, split by ranges of the parameters
//   - repacking the weights, split by vector blocks (16 floats)
//
// Every sum belongs to one task and has one order, so the results do not depend on the number of threads.
//
// A thread's shard of the rows follows its speed in recent steps, and a thread that has finished its rows starts on
// the weight gradients that are ready. So a slow core does not hold up a step. No sum is shared between tasks, so
// neither the shards nor the number of threads change the result. That lets a run time fewer threads on its real
// steps now and then, and keep the fastest number (crew.go).
//
// A thread with few rows could not fill its tiles. So there the matmuls without recurrence take up to 48 time steps
// of one row at once, which also leaves only the recurrent weights to fit its cache. Of the first layer's table,
// only the rows of the batch's symbols are filled and summed (table.go).
//
// Columns come in vector blocks of 16 floats on every instruction set, and any hidden size is padded with zeros to
// whole vector blocks. One kernel does every matmul, on tiles of up to 6 rows × 4 vector blocks. AVX-512 holds such
// a tile in 24 registers, and AVX2 takes it a vector block at a time. In the forward pass an LSTM's tile is the
// four gates of 16 units. Its sums start from the bias or the table row, take the input and the recurrent matmul in
// one call, and go through the cell a panel at a time, while they are in cache. The cell is a routine of its own,
// so a new matmul (another precision, say) needs no new cells.
//
// A batch's activations outgrow the caches, so each time step's matmuls also prefetch the next one's buffers.
//
// In bf16, operands are rounded just before a matmul, two to a float, and the same tile code sums them in fp32.
//
// One sequence through a small model, as in sampling, is bound by how fast a cache delivers the weights. It has a
// batch-1 decode path (batch1.go), in which a second thread precomputes each recurrent matmul. In scoring, the
// layers form a wavefront over chunks of time instead.
//
// Denormal numbers are flushed to zero while a task runs on amd64 and arm64.
package cpu
