package cuda

import (
	"testing"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// cards is a binding with cards of the given capabilities, which may be too old for the stand-in.
type cards []int

func (cards) version() int                         { return 11040 }
func (cards) raisesShared() bool                   { return true }
func (c cards) count() (int, error)                { return len(c), nil }
func (cards) identify(int) (string, uint64, error) { return "GeForce", 1 << 30, nil }
func (cards) open(*card) (gpu.Driver, error)       { return nil, nil }
func (c cards) attribute(ordinal, name int) (int, error) {
	return map[int]int{
		deviceMajor: c[ordinal] / 10, deviceMinor: c[ordinal] % 10, deviceShared: 48 << 10, deviceMaxGroup: 1024,
	}[name], nil
}

func TestOldCardsAreRefused(t *testing.T) {
	const refusal = "GeForce (driver for CUDA 11.4) is an sm_50 card, and the CUDA kernels need sm_52 or later; " +
		"use -backend opencl"
	devices, err := list(cards{35, 52, 50})
	wantError(t, err, "sm_35", refusal)
	if len(devices) != 1 || devices[0].Capability != 52 || len(devices[0].Kernels()) != 1 {
		t.Errorf("got %v, want the sm_52 card with the portable kernels", devices)
	}
}

func TestADriverThatCountsNoCard(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	_, err := list(cards{})
	wantError(t, err, "CUDA 11.4 finds no card", `CUDA_VISIBLE_DEVICES is ""`)
}
