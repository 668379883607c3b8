// Package gpu is the engine for any device with a Driver. It has one plan of launches and one
// source for the kernels, in the folder kernels.
//
// Everything stays on the device. A training step is one upload and one prepared Sequence, and
// the host waits only when it is asked for losses or for a region.
//
// A device has one context and one build of each module for the life of the process, and each engine has its own
// queue and buffers. These are the kernels:
//
//   - recur_forward and recur_backward are the time loop up to a hidden size of 128. A group owns one or two rows
//     of the batch, and runs many time steps in one launch.
//   - step_forward and step_backward are the time loop at any size. Each stage of each time step is a launch, with
//     the cell as the matmul's epilogue.
//   - linear, input_gradient and weight_gradient are the matmuls outside the loop.
//   - softmax_loss, sum_gradients, the optimizers and pack_weights do the rest.
//
// Whatever a matmul reads is stored already rounded to the set's precision, in rows padded with zeros to a multiple
// of eight. So an inner loop only moves whole vectors of 16 bytes, from addresses worked out beforehand.
//
// With overlap=on, layers run as a wavefront, so one launch advances all of them.
//
// The table look-up, dropout and resets happen inside the time loop's kernels, which are compiled for each cell. A
// time step asks for its weights first, and loads the rest while those arrive. There are no atomics. A weight's
// gradient is summed over as many runs of positions as fill the device, and these are added in order. For the
// embedding's gradient the host sorts the positions by symbol. Muon's matrices are symmetric, so only half of their
// tiles are computed.
//
// Sizes are arguments, while the shape of a group is a constant. There are kernel sets for groups of 256, 64 and 1
// threads, and a device gets the first that its limits allow. A set has a few tiles for each job, and a variant
// picks one of each. choose.go has the defaults, and open/tune_search.go times the others. Kernels take offsets
// into the flat buffer, never sub-buffers, whose alignment differs between devices. No group waits for another, so
// a launch may have more groups than the device can hold at once.
//
// CUDA's faster sets keep the plan and the kernels, and swap the header that multiplies:
//
//   - In the one-launch time loop, chunk_streamed.h reads the weights from the cache at each time step.
//     chunk_resident.h keeps them in registers and shared memory, and in 16 bits loop_mma.h keeps them in registers
//     for the tensor cores.
//   - tile_fma.h multiplies tiles portably, and tile_mma.h with ldmatrix and mma.sync.
//   - pipeline_registers.h feeds a tile portably, and from sm_80 pipeline_async.h with cp.async.
package gpu
