package gpu

import (
	"regexp"
	"testing"
)

// PoCL and Oclgrind are both built on clang, which accepts what other vendors' compilers refuse.
func TestPortableKernelsKeepToOpenCLC(t *testing.T) {
	comments := regexp.MustCompile(`//.*`)
	for fault, pattern := range map[string]string{
		"a reserved name": `\b((quad|half|double)\d*|bool\d+|float\d+x\d+|` +
			`complex|imaginary|uniform|pipe|generic|local|constant|private|kernel)\b`,
		"a macro that some compilers lack": `__OPENCL_C_VERSION__`,
		"an unrolled loop with a variable " +
			"bound": `UNROLL for \(int \w+ = [^;]*[a-z].*|UNROLL for \([^;]*; \w+ <[^;]*[a-z].*`,
	} {
		for _, kernels := range portableKernels {
			for _, module := range kernels.Modules() {
				found := regexp.MustCompile(pattern).FindString(comments.ReplaceAllString(module.Source(), ""))
				if found != "" {
					t.Errorf("%s has %s: %s", module.Name, fault, found)
				}
			}
		}
	}
}
