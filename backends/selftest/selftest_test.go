package selftest

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/testenv"
	"github.com/charrnn/charrnn/model"
)

// wrapped is a device whose sessions and streams pass through a test's hands.
type wrapped struct {
	device
	spec    func(*engine.Spec)
	trainer func(trainer) trainer
	stream  func(stream) stream
}

func (w wrapped) open(spec engine.Spec) (trainer, error) {
	if w.spec != nil {
		w.spec(&spec)
	}
	s, err := w.device.open(spec)
	if err != nil || w.trainer == nil {
		return s, err
	}
	return w.trainer(s), nil
}

func (w wrapped) openStream(config model.Config, params []float32, rows, steps int) (stream, error) {
	s, err := w.device.openStream(config, params, rows, steps)
	if err != nil || w.stream == nil {
		return s, err
	}
	return w.stream(s), nil
}

func cpuKernels(t *testing.T) []string {
	t.Helper()
	if testenv.UnderRace() { // the detector slows the oracle many times over, and sees nothing that assembly does
		return []string{"generic"}
	}
	for _, d := range backends.Devices() {
		if d.Backend == "cpu" && len(d.Kernels) > 0 {
			return d.Kernels
		}
	}
	t.Fatal("there are no CPU kernels")
	return nil
}

func TestCPUConforms(t *testing.T) {
	for _, kernels := range cpuKernels(t) {
		t.Run(kernels, func(t *testing.T) {
			for result := range Run(backends.Target{Backend: "cpu", Kernels: kernels}) {
				if result.Err != nil {
					t.Errorf("%s: %v", result.Name, result.Err)
				}
			}
		})
	}
}

// recorder hashes every value that leaves a session or a stream.
type recorder struct{ digest hash.Hash }

func (r recorder) record(values []float32, err error) ([]float32, error) {
	if err == nil {
		err = binary.Write(r.digest, binary.LittleEndian, values)
	}
	return values, err
}

type recordedSession struct {
	trainer
	recorder
}

func (s recordedSession) Losses(dst []float32) ([]float32, error) {
	return s.record(s.trainer.Losses(dst))
}

func (s recordedSession) Read(r engine.Region) ([]float32, error) {
	return s.record(s.trainer.Read(r))
}

type recordedStream struct {
	stream
	recorder
}

func (s recordedStream) Feed(inputs []int32, resets []bool) ([]float32, error) {
	return s.record(s.stream.Feed(inputs, resets))
}

func TestThreadsGiveTheSameBits(t *testing.T) {
	counts := []int{1, 2, 3, 7}
	if testenv.UnderRace() {
		counts = []int{1, 7}
	}
	for _, kernels := range cpuKernels(t) {
		t.Run(kernels, func(t *testing.T) {
			oneThread := map[string]string{}
			for _, threads := range counts {
				r := recorder{sha256.New()}
				for result := range run(wrapped{
					device:  unchecked(backends.Target{Backend: "cpu", Kernels: kernels, Threads: threads}),
					trainer: func(s trainer) trainer { return recordedSession{s, r} },
					stream:  func(s stream) stream { return recordedStream{s, r} },
				}) {
					bits := string(r.digest.Sum(nil))
					r.digest.Reset()
					switch {
					case result.Err != nil:
						t.Errorf("%s on %d threads: %v", result.Name, threads, result.Err)
					case threads == 1:
						oneThread[result.Name] = bits
					case bits != oneThread[result.Name]:
						t.Errorf("%s: %d threads give other bits than one", result.Name, threads)
					}
				}
			}
		})
	}
}

func TestMissingDeviceFails(t *testing.T) {
	for result := range Run(backends.Target{Backend: "abacus"}) {
		if result.Err != nil {
			return
		}
		t.Fatalf("%s passed on a device that does not exist", result.Name)
	}
	t.Error("no case ran")
}
