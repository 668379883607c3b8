package selftest

import (
	"slices"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

func TestEveryOptimizerHasACase(t *testing.T) {
	for _, method := range engine.Methods() {
		if !slices.ContainsFunc(cases, func(c testCase) bool { return c.options.MethodName() == method }) {
			t.Errorf("no case compares %s with the oracle", method)
		}
	}
}
