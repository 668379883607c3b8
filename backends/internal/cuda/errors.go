package cuda

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// callError is a call that did not return CUDA_SUCCESS.
type callError struct {
	call string
	code status
	name string // the code's, if the driver has one for it
}

func (e callError) Error() string {
	if e.name == "" {
		return fmt.Sprintf("%s returned code %d", e.call, e.code)
	}
	return fmt.Sprintf("%s returned %s (%d)", e.call, e.name, e.code)
}

// Is makes a refused launch a gpu.ErrLimit, for drivers that report more than they allow, and a
// kernel that crashed or was killed a gpu.ErrFault. After those, all later calls fail the same way.
func (e callError) Is(target error) bool {
	switch e.code {
	case outOfResources:
		return target == gpu.ErrLimit
	case watchdog:
		return target == gpu.ErrFault || target == gpu.ErrWatchdog
	case illegalAddress, assertion, stackFault, illegalOpcode,
		misaligned, wrongSpace, invalidPC, launchFailed, memoryFault:
		return target == gpu.ErrFault
	}
	return false
}

// codeOf returns the code behind err, or 0.
func codeOf(err error) status {
	var failure callError
	errors.As(err, &failure)
	return failure.code
}

var errGrid = errors.New("a launch has more groups than CUDA allows")

// explain makes err, which may be nil, ready to show.
func explain(info gpu.Info, doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("CUDA failed on %s (driver for %s) while %s: %w; %s",
		info.Name, info.Driver, doing, err, advice(err))
}

func allocating(bytes int) string { return "allocating " + humanize.IBytes(uint64(bytes)) }

const (
	wslLibrary   = "/usr/lib/wsl/lib/libcuda.so.1"
	updateDriver = "update NVIDIA's driver to 470 (CUDA 11.4) or later"
)

// advice is what to try after err.
func advice(err error) string {
	if errors.Is(err, errGrid) {
		return gpu.SmallerModel
	}
	switch codeOf(err) {
	case outOfMemory:
		return gpu.OutOfMemory
	case stubLibrary:
		return "this library is the toolkit's stub, not a driver: " +
			"take its folder out of LD_LIBRARY_PATH, or install NVIDIA's driver"
	case noDevice, invalidDevice:
		return noDeviceAdvice()
	case unavailable:
		return "another program has the card to itself, or its compute mode forbids use: " +
			"see nvidia-smi, or use another device"
	case memoryFault:
		return "the card's memory is faulty: see nvidia-smi -q -d ECC, and use another device"
	case ptxTooNew:
		return "the driver is too old for these kernels: " + updateDriver
	case noCompiler:
		return "the driver's PTX compiler (libnvidia-ptxjitcompiler) is missing: reinstall the driver"
	case compilerDisabled:
		return "the driver may not compile kernels: unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT"
	case watchdog:
		return "the display's watchdog stopped a kernel that ran too long: " +
			"lower -seq_length or -batch_size, or use a card that drives no display"
	case notReady:
		return "on a machine with NVSwitch, nvidia-fabricmanager must be running, at the driver's version: " +
			"start that service"
	case driverMismatch:
		return "the library and the kernel module are of different drivers: " +
			"restart the computer, or reinstall the driver"
	case compatMismatch:
		return "a forward-compatibility library hides the driver's own: " +
			"take cuda/compat out of the library path, or update the driver"
	}
	if codeOf(err) == invalidPTX || errors.Is(err, gpu.ErrFault) {
		return "a kernel is at fault, or the driver: " +
			"report this with the output of charrnn selftest, and use -backend opencl or -backend cpu"
	}
	return gpu.OtherDevice
}

// startAdvice is advice for a failure of the driver's start, when no model or kernel exists yet.
func startAdvice(err error) string {
	switch code := codeOf(err); {
	case code == outOfMemory:
		return "the driver could not reserve memory of its own: lift any limit on virtual memory (ulimit -v), " +
			"or close programs that fill the card or the host"
	case code == unknownError && runtime.GOOS == "linux":
		return "the kernel module nvidia_uvm is probably missing, or stale after a suspend: reload it " +
			"(sudo modprobe -r nvidia_uvm; sudo modprobe nvidia_uvm) or restart the computer; " +
			"a container needs /dev/nvidia-uvm"
	}
	return advice(err)
}

func noDeviceAdvice() string {
	if visible, ok := os.LookupEnv("CUDA_VISIBLE_DEVICES"); ok {
		return fmt.Sprintf("CUDA_VISIBLE_DEVICES is %q, which may hide the card: "+
			"unset it, or name one that nvidia-smi -L lists", visible)
	}
	if _, err := os.Stat(wslLibrary); err == nil {
		return "under WSL2 the driver comes from Windows: " +
			"update it there, and remove any NVIDIA driver installed inside Linux"
	}
	if onJetson() {
		return "on a Jetson, check that you are in the group video; start a container with --runtime nvidia"
	}
	return "check that nvidia-smi lists a card; start a container with --gpus all"
}

// kernelReleaseFile has the version of Linux. Unlike /etc, it is the host's inside a container too.
var kernelReleaseFile = "/proc/sys/kernel/osrelease"

func onJetson() bool {
	release, _ := os.ReadFile(kernelReleaseFile) // other systems have no such file
	return strings.Contains(string(release), "tegra")
}
