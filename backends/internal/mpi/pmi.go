package mpi

import (
	"bufio"
	"io"
	"os"
)

// pmi speaks version 1 of the Process Management Interface to the launcher, where the library cannot.
type pmi struct {
	socket int      // the file descriptor that leads to the launcher, or 0
	file   *os.File // keeps the socket open until the process exits
}

// greet makes Hydra end the job when this process exits. Hydra ignores the exit of a rank that never
// contacted it, so the others would wait for ever for a rank that has no library.
func (p *pmi) greet() { p.ask("cmd=init pmi_version=1 pmi_subversion=1") }

// finalize tells the launcher that this rank ends as it should. First it waits for all the others, so that
// none is still in a collective when this process exits and its connections close.
func (p *pmi) finalize() {
	p.ask("cmd=barrier_in")
	p.ask("cmd=finalize")
}

// ask sends a request, and waits for the reply. A failure means that the launcher has gone, and the job with it.
func (p *pmi) ask(request string) {
	if p.socket <= 0 {
		return
	}
	if p.file == nil {
		p.file = os.NewFile(uintptr(p.socket), "PMI_FD")
	}
	if _, err := io.WriteString(p.file, request+"\n"); err == nil {
		_, _ = bufio.NewReader(p.file).ReadString('\n')
	}
}
