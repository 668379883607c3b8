// Package mpi does data-parallel training across the processes that a launcher such as mpirun has started.
// It loads the MPI library at run time, and wraps any engine so that it computes a shard of each batch.
package mpi

import (
	"slices"
	"strconv"
)

// envVariable is "off" to ignore a launcher, or names the library to load.
const envVariable = "CHARRNN_MPI"

// srun sets the first of these, and with --pty the second. A batch script itself has neither.
const slurmStep, slurmTerminal = "SLURM_STEP_NUM_TASKS", "SLURM_PTY_PORT"

// The libraries of each family. Intel MPI, MVAPICH and Cray's MPI have MPICH's interface.
var (
	openMPI = []string{"libmpi.so.40", "libmpi.40.dylib", "/opt/homebrew/lib/libmpi.40.dylib"}
	mpich   = []string{"libmpich.so.12", "libmpi.so.12", "libmpi.12.dylib", "/opt/homebrew/lib/libmpi.12.dylib"}
)

// launchers lists the variables by which each is known. mpirun comes before Slurm, inside whose
// jobs it may run.
var launchers = []struct {
	marker, rank, size string // marker must be set; some launchers do not give the size
	libraries          []string
}{
	{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", openMPI},
	{"PMI_SIZE", "PMI_RANK", "PMI_SIZE", slices.Concat(mpich, openMPI)}, // Hydra, and srun --mpi=pmi2
	{"PMI_PORT", "PMI_ID", "", mpich},                                   // Hydra with -pmi-port
	{slurmStep, "SLURM_PROCID", slurmStep, slices.Concat(openMPI, mpich)},
	{"PMIX_NAMESPACE", "PMIX_RANK", "", slices.Concat(openMPI, mpich)},
}

// Launched returns the World that the environment describes, or nil if no launcher started this
// process. It loads nothing.
func Launched(getenv func(string) string) *World {
	choice := getenv(envVariable)
	if choice == "off" {
		return nil
	}
	for _, launcher := range launchers {
		rank, err := strconv.Atoi(getenv(launcher.rank))
		size, _ := strconv.Atoi(getenv(launcher.size)) // 0 leaves it to the library
		if getenv(launcher.marker) == "" || err != nil || rank < 0 || size != 0 && rank >= size {
			continue
		}
		if launcher.marker == slurmStep && getenv(slurmTerminal) != "" {
			return nil // the other tasks do not run what is typed here
		}
		w := &World{Rank: rank, Size: size, marker: launcher.marker, libraries: launcher.libraries}
		w.pmi.socket, _ = strconv.Atoi(getenv("PMI_FD"))
		if choice != "" {
			w.libraries = []string{choice}
		}
		return w
	}
	return nil
}
