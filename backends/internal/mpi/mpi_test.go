package mpi

import (
	"strings"
	"testing"
)

func TestLaunchersAreKnownByTheirVariables(t *testing.T) {
	type launch struct {
		rank, size int
		library    string
	}
	for variables, want := range map[string]launch{
		"":                              {},
		"SLURM_PROCID=0 SLURM_NTASKS=4": {}, // a batch script itself
		"OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1": {2, 3, "libmpi.so.40"},
		"PMI_RANK=1 PMI_SIZE=2": {1, 2, "libmpich.so.12"},
		"SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 PMIX_NAMESPACE=job PMIX_RANK=5": {5, 8, "libmpi.so.40"},
		"PMIX_NAMESPACE=job PMIX_RANK=5":                                       {5, 0, "libmpi.so.40"},
		"PMI_RANK=1 PMI_SIZE=2 CHARRNN_MPI=own.so":                             {1, 2, "own.so"},
		"PMI_RANK=3 PMI_SIZE=1":                                                {},
		"PMI_RANK=-1 PMI_SIZE=2":                                               {},
		"PMI_RANK=0 PMI_SIZE=-2":                                               {},
		// These two are the shell of srun --pty bash, and mpirun in that shell.
		"SLURM_PTY_PORT=1 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 PMIX_NAMESPACE=j PMIX_RANK=0": {},
		"SLURM_PTY_PORT=1 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 PMI_RANK=1 PMI_SIZE=2":        {1, 2, "libmpich.so.12"},
		"PMI_RANK=1 PMI_SIZE=2 CHARRNN_MPI=off":                                               {},
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		var got launch
		if w := Launched(func(name string) string { return env[name] }); w != nil {
			got = launch{w.Rank, w.Size, w.libraries[0]}
		}
		if got != want {
			t.Errorf("%s: got %v, want %v", variables, got, want)
		}
	}
}

func TestRanksDivideOnlyTheCoresThatTheyShare(t *testing.T) {
	placements := []string{"a\n0 1 2 3 4", "ab\n0 1 2 3 4", "a\n0 1 2 3 4", "ab\n5 6 7 8 9"}
	for rank, want := range []Host{
		{Name: "a", Threads: 3}, {Name: "ab", Threads: 5},
		{Name: "a", Rank: 1, Threads: 2}, {Name: "ab", Rank: 1, Threads: 5},
	} {
		if got := hostOf(placements, rank, 5); got != want {
			t.Errorf("rank %d: got %+v, want %+v", rank, got, want)
		}
	}
	if a, ab := coresInUse(placements, "a"), coresInUse(placements, "ab"); a != 5 || ab != 10 {
		t.Errorf("the machines use %d and %d cores", a, ab)
	}
}

func TestShardsAreEvenAndLeaveNoGap(t *testing.T) {
	for n := range 20 {
		for ranks := 1; ranks < 8; ranks++ {
			next := 0
			for rank := range ranks {
				first, count := Shard(n, rank, ranks)
				if first != next || count < n/ranks || count > n/ranks+1 || rank == ranks-1 && first+count != n {
					t.Fatalf("rank %d of %d takes %d of %d, from %d", rank, ranks, count, n, first)
				}
				next += count
			}
		}
	}
}

func TestOnlyMPICHOverUCXDoesWithoutFinalize(t *testing.T) {
	const mpich = "MPICH Version:\t4.0.2\nMPICH Device:\t"
	for _, c := range []struct {
		description, variable, value string
		want                         bool
	}{
		{mpich + "ch4:ucx", "", "", true},
		{mpich + "ch4:ucx", "MPIR_CVAR_PMI_VERSION", "2", false},
		{mpich + "ch4:ucx\nMPICH configure:\t--with-pmi=pmi2", "", "", false},
		{mpich + "ch4:ofi ucx", "", "", false},
		{mpich + "ch4:ofi ucx", "MPIR_CVAR_CH4_NETMOD", "ucx", true},
		{"Open MPI v4.1.4", "MPIR_CVAR_CH4_NETMOD", "ucx", false},
	} {
		env := map[string]string{c.variable: c.value}
		if avoidsFinalize(c.description, func(name string) string { return env[name] }) != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}
