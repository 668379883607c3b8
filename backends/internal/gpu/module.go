package gpu

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

//go:embed kernels
var sources embed.FS

// Module is kernels that are compiled together. Its name stands for its source.
type Module struct {
	Name  string
	Group int // threads in each group
	// These two are for CUDA.
	SharedBytes int // the dynamic shared memory of each launch
	Capability  int // the minimum Info.Capability that can run it
	precision   string
	minGroups   int // So many groups must fit on a multiprocessor together.
	defines     []define
	files       []string
}

type define struct {
	name  string
	value any
}

// The shape of the persistent kernels' work; see kernels/chunk.h.
const (
	maxPersistentHidden = 128
	chunkDepth          = 32
	maxChunks           = 4 * (maxPersistentHidden / chunkDepth) * (maxPersistentHidden / 4)
	chunkStride         = maxChunks + 8 // padded, so that a chunk's k-steps fall in different cache sets
)

// anyPrecision is that of a module whose kernels take the precision as an argument.
const anyPrecision = "any"

// precisions are numbered by their place here.
var precisions = []string{engine.FP32, engine.TF32, engine.BF16, engine.FP16, anyPrecision}

func precisionNumber(precision string) int { return slices.Index(precisions, precision) }

// shared is the constants that Go and the kernels must agree on.
var shared = []define{
	{"FP32", precisionNumber(engine.FP32)}, {"TF32", precisionNumber(engine.TF32)},
	{"BF16", precisionNumber(engine.BF16)},
	{"FP16", precisionNumber(engine.FP16)}, {"ANY_PRECISION", precisionNumber(anyPrecision)}, {"PADDING", padding},
	{"MIX_STRIDE", unsigned(engine.MixStride)}, {"MIX_FIRST", unsigned(engine.MixFirst)},
	{"MIX_SECOND", unsigned(engine.MixSecond)},
	{"EPSILON", single(engine.Epsilon)}, {"MOMENTUM", single(engine.Momentum)},
	{"MUON_EPSILON", single(engine.MuonEpsilon)},
	{"MAX_GRAD_NORM", maxGradNorm}, {"GRAD_NORM_SCALE", gradNormScale},
	{"BATCH_KEEP", batchRoles}, {"SQUARE_GROUPS", squareGroups},
	{"BATCH_MOMENTUM_CORRECTION", batchMomentumCorrection}, {"BATCH_SQUARE_CORRECTION", batchSquareCorrection},
	{"BATCH_KEY", batchKey}, {"BATCH_LOSSES", batchLosses}, {"BATCH_LEARNING_RATE", batchLearningRate},
	{"BATCH_DECAY", batchDecay}, {"BATCH_CLIP", batchClip}, {"BATCH_HEADER", batchHeader},
	{"MAX_HIDDEN", maxPersistentHidden}, {"MAX_CHUNKS", maxChunks},
	{"CHUNK_DEPTH", chunkDepth}, {"CHUNK_STRIDE", chunkStride},
}

func single(x float32) string  { return fmt.Sprintf("(%ef)", x) }
func unsigned(x uint32) string { return fmt.Sprintf("%#xu", x) }

// Source is the module's whole text. It needs no options and includes no files.
func (m *Module) Source() string {
	var text strings.Builder
	own := []define{
		{"GROUP", m.Group}, {"SHARED_BYTES", m.SharedBytes},
		{"MIN_GROUPS", max(m.minGroups, 1)}, {"PRECISION", precisionNumber(m.precision)},
	}
	for _, cell := range model.Cells() {
		for _, stage := range cell.Stages() {
			own = append(own, define{stage.Name, stage.Epilogue})
		}
	}
	for _, defines := range [][]define{shared, own, m.defines} {
		for _, d := range defines {
			fmt.Fprintf(&text, "#define %s %v\n", d.name, d.value)
		}
	}
	for _, name := range append([]string{"dialect.h", "operand.h"}, m.files...) {
		file, _ := sources.ReadFile("kernels/" + name) // the names are constants
		fmt.Fprintf(&text, "#line 1 %q\n%s", name, file)
	}
	return text.String()
}
