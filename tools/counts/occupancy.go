package main

// sm is the limits of a streaming multiprocessor, from the CUDA programming guide's table of
// compute capabilities.
type sm struct {
	warps, blocks, shared int
	// A block takes reserved bytes of shared memory beyond its own, and a multiple of granule in all.
	reserved, granule int
}

var sms = map[string]sm{
	"sm_61": {64, 32, 96 << 10, 0, 256},
	"sm_70": {64, 32, 96 << 10, 0, 256},
	"sm_75": {32, 16, 64 << 10, 0, 256},
	"sm_86": {48, 16, 100 << 10, 1 << 10, 128},
	"sm_90": {64, 32, 228 << 10, 1 << 10, 128},
}

// Each of an SM's schedulers has registers of its own, and gives them to a warp in granules.
const (
	warpSize              = 32
	schedulers            = 4
	registersPerScheduler = 16 << 10
	registerGranule       = 256
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// fit returns how many blocks an SM can hold at once, and the fraction of its warps that they are.
func (s sm) fit(threads, registers, shared int) (blocks int, occupancy float64) {
	warps := ceilDiv(threads, warpSize)
	perWarp := ceilDiv(max(registers, 1)*warpSize, registerGranule) * registerGranule
	perBlock := ceilDiv(max(shared+s.reserved, 1), s.granule) * s.granule
	blocks = min(s.blocks, s.warps/warps, registersPerScheduler/perWarp*schedulers/warps, s.shared/perBlock)
	return blocks, float64(blocks*warps) / float64(s.warps)
}
