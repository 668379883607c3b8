package design

import (
	"go/ast"
	"go/types"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// levels orders the source trees. A package belongs to the nearest tree above it, and may import only from that
// tree and from lower levels.
var levels = map[string]int{
	"model":                  1,
	"data":                   2,
	"data/corpus":            3,
	"data/batch":             4,
	"backends/timing":        4,
	"checkpoints":            5,
	"backends/internal":      5,
	"backends/ranks":         6,
	"backends":               7,
	"backends/internal/open": 8,
	"backends/session":       9,
	"backends/selftest":      10,
	"train":                  11,
	"sample":                 11,
	"cmd":                    12,
}

var forTests = []string{"backends/internal/ptxsim", "backends/internal/testenv", "cmd/charrnn/internal/browsertest"}

// treeOf returns "." for a package outside the source trees.
func treeOf(folder string) string {
	for folder != "." && levels[folder] == 0 {
		folder = path.Dir(folder)
	}
	return folder
}

func TestImportsRunOneWay(t *testing.T) {
	s := readSource(t)
	for folder := range s.packages {
		tree := treeOf(folder)
		if tree == "." {
			t.Errorf("%s lies outside the seven source folders", folder)
			continue
		}
		for _, imported := range s.imports(folder) {
			other := treeOf(imported)
			// Devices and files know nothing of each other.
			sideways := within(folder, "backends") && within(imported, "checkpoints")
			if other != tree && levels[other] >= levels[tree] || sideways {
				t.Errorf("%s imports %s, against the direction in docs/architecture.md", folder, imported)
			}
		}
	}
}

func TestPackagesAboveTheEnginesAreSmall(t *testing.T) {
	const maxFiles = 20
	for folder, files := range readSource(t).packages {
		if len(files) > maxFiles && !within(folder, "backends/internal") {
			t.Errorf("%s has %d source files; split it, so that it has at most %d", folder, len(files), maxFiles)
		}
	}
}

func TestWhatIsLeftOutOfPrograms(t *testing.T) {
	s := readSource(t)
	// These would add megabytes to a program that only trains or samples. gorgonia.org/cu is no
	// part of that: it comes only with -tags cu.
	heavy := []string{"gorgonia.org/gorgonia", "gorgonia.org/tensor", "gonum.org/v1/plot"}
	for folder, barred := range map[string][]string{
		"train":       heavy,
		"sample":      append(heavy, "data/corpus"), // That would bring the library of every file format.
		"cmd/charrnn": append(forTests, "testing"),
	} {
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

var printsOrExits = regexp.MustCompile(
	`^(fmt\.Print(f|ln)?|print(ln)?|os\.(Stdout|Stderr|Exit)|syscall\.Exit|s?log\.[A-Z]\w*)$`)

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
					t.Errorf("%s uses %s; return an error or report an event, and let cmd print or exit",
						s.positions.Position(node.Pos()), name)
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

// The rest of train asks that file's type Ranks, which is the same for one process as for many.
func TestOneFileOfTrainUsesTheMPIGroup(t *testing.T) {
	s := readSource(t)
	var users []string
	for folder, files := range s.packages {
		for _, file := range files {
			if within(folder, "train") && usesGroup(file) {
				users = append(users, path.Join(folder, filepath.Base(s.positions.File(file.Pos()).Name())))
			}
		}
	}
	if want := []string{"train/internal/stepper/ranks.go"}; !slices.Equal(users, want) {
		t.Errorf("%v use a ranks.Group, want only %v", users, want)
	}
}

// usesGroup reports whether a file names the type ranks.Group, or a Target's field of that name.
func usesGroup(file *ast.File) bool {
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok && selector.Sel.Name == "Group" {
			return true
		}
	}
	return false
}
