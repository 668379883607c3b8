package engine

// The precisions to which a matmul may round its operands, from the finest to the coarsest.
// Sums, parameters and everything outside the matmuls are always fp32.
const (
	FP32 = "fp32"
	TF32 = "tf32"
	FP16 = "fp16"
	BF16 = "bf16"
)

// Rounding is the relative error with which a precision holds a number.
func Rounding(precision string) float32 {
	switch precision {
	case TF32, FP16:
		return 0x1p-11
	case BF16:
		return 0x1p-8
	default:
		return 0x1p-24
	}
}
