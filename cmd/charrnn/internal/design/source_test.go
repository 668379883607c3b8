// Package design is only tests. They hold the whole module to docs/architecture.md.
package design

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

const (
	module = "github.com/charrnn/charrnn/"
	root   = "../../../.."
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// within reports whether a slash-separated path is one of the trees, or lies in one.
func within(name string, trees ...string) bool {
	for _, tree := range trees {
		if name == tree || strings.HasPrefix(name, tree+"/") {
			return true
		}
	}
	return false
}

// source is the files of each package, by its folder. It has those of every platform and build
// tag, and no tests.
type source struct {
	positions *token.FileSet
	packages  map[string][]*ast.File
}

// readSource also tells go test that a cached result depends on these files.
func readSource(t *testing.T) source {
	t.Helper()
	s := source{token.NewFileSet(), map[string][]*ast.File{}}
	must(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		inModule := strings.TrimPrefix(filepath.ToSlash(name), root+"/")
		switch {
		case err != nil || inModule == root:
			return err
		case entry.IsDir() && (inModule == "tools" || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(inModule) != ".go" || strings.HasSuffix(inModule, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(s.positions, name, nil, parser.ParseComments|parser.SkipObjectResolution)
		s.packages[path.Dir(inModule)] = append(s.packages[path.Dir(inModule)], file)
		return err
	}))
	return s
}

// imports lists what a package imports. This module's packages go by their folders.
func (s source) imports(folder string) []string {
	var imports []string
	for _, file := range s.packages[folder] {
		for _, spec := range file.Imports {
			imports = append(imports, strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module))
		}
	}
	return imports
}

// reach maps all that a package imports, itself or through others of this module, to an importer.
func (s source) reach(folder string) map[string]string {
	importers := map[string]string{}
	for queue := []string{folder}; len(queue) > 0; queue = queue[1:] {
		for _, imported := range s.imports(queue[0]) {
			if importers[imported] == "" {
				importers[imported], queue = queue[0], append(queue, imported)
			}
		}
	}
	return importers
}

func (s source) isProgram(folder string) bool { return s.packages[folder][0].Name.Name == "main" }
