package design

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// levels orders the source folders. One may import only from itself and from lower levels.
var levels = map[string]int{"cmd": 5, "train": 4, "sample": 4, "backends": 3, "checkpoints": 3, "data": 2, "model": 1}

var forTests = []string{"backends/internal/ptxsim", "backends/internal/testenv", "cmd/charrnn/internal/browsertest"}

func top(folder string) string {
	first, _, _ := strings.Cut(folder, "/")
	return first
}

func TestImportsRunOneWay(t *testing.T) {
	s := readSource(t)
	for folder := range s.packages {
		if levels[top(folder)] == 0 {
			t.Errorf("%s lies outside the seven source folders", folder)
			continue
		}
		for _, imported := range s.imports(folder) {
			if top(imported) != top(folder) && levels[top(imported)] >= levels[top(folder)] {
				t.Errorf("%s imports %s, against the direction in docs/architecture.md", folder, imported)
			}
		}
	}
}

func TestWhatIsLeftOutOfPrograms(t *testing.T) {
	s := readSource(t)
	// These would add megabytes to a program that only trains or samples. gorgonia.org/cu is no
	// part of that: it comes only with -tags cu.
	heavy := []string{"gorgonia.org/gorgonia", "gorgonia.org/tensor", "gonum.org/v1/plot"}
	for folder, barred := range map[string][]string{"train": heavy, "sample": heavy, "cmd/charrnn": append(forTests, "testing")} {
		reached := s.reach(folder)
		if reached["backends/internal/cpu"] == "" {
			t.Errorf("the imports of %s were not followed", folder)
		}
		for imported, importer := range reached {
			if within(imported, barred...) {
				t.Errorf("%s must do without %s, which %s imports", folder, imported, importer)
			}
		}
	}
}

var printsOrExits = regexp.MustCompile(`^(fmt\.Print(f|ln)?|print(ln)?|os\.(Stdout|Stderr|Exit)|syscall\.Exit|s?log\.[A-Z]\w*)$`)

func TestOnlyProgramsPrintOrExit(t *testing.T) {
	s := readSource(t)
	for folder, files := range s.packages {
		if s.isProgram(folder) {
			continue
		}
		for _, file := range files {
			for node := range ast.Preorder(file) {
				var name string
				switch node := node.(type) {
				case *ast.SelectorExpr:
					name = types.ExprString(node)
				case *ast.CallExpr:
					if builtin, ok := node.Fun.(*ast.Ident); ok {
						name = builtin.Name
					}
				}
				if printsOrExits.MatchString(name) {
					t.Errorf("%s uses %s; return an error or report an event, and let cmd print or exit", s.positions.Position(node.Pos()), name)
				}
			}
		}
	}
}

func TestEachPackageHasADocComment(t *testing.T) {
	for folder, files := range readSource(t).packages {
		if !slices.ContainsFunc(files, func(file *ast.File) bool { return file.Doc.Text() != "" }) {
			t.Errorf("%s has no doc comment", folder)
		}
	}
}

func TestMPIStaysInOneFileOfTrain(t *testing.T) {
	s := readSource(t)
	for _, file := range s.packages["train"] {
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok && strings.EqualFold(selector.Sel.Name, "group") {
				if at := s.positions.Position(node.Pos()); !strings.HasSuffix(at.Filename, "ranks.go") {
					t.Errorf("%s uses a Group; go through the type ranks", at)
				}
			}
		}
	}
}
