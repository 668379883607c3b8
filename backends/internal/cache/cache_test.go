package cache

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAWholeEntryIsReturned(t *testing.T) {
	t.Setenv(Variable, filepath.Join(t.TempDir(), "new"))
	key, other := NewKey("test", "ab", "c"), NewKey("test", "a", "bc")
	key.Put([]byte("value"))
	if got, _ := key.Get(); string(got) != "value" {
		t.Fatalf("got %q", got)
	}
	path := filepath.Join(Dir(), string(key))
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		key  Key
		file []byte
	}{
		"empty": {key, nil}, "cut short": {key, whole[:len(whole)-1]},
		"extended": {key, append(whole[:len(whole):len(whole)], 0)}, "renamed": {other, whole},
	} {
		if err := os.WriteFile(filepath.Join(Dir(), string(c.key)), c.file, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, ok := c.key.Get(); ok {
			t.Errorf("an entry that is %s gives %q", name, got)
		}
	}
}

func TestWithoutAFolderNothingIsKept(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"off", filepath.Join("file", "below")} {
		t.Setenv(Variable, dir)
		key, got := NewKey("test"), 0
		key.Store(1)
		if key.Load(&got) {
			t.Errorf("with %s, got %d", dir, got)
		}
	}
	if files, _ := os.ReadDir("."); len(files) != 1 {
		t.Errorf("%v were written", files)
	}
}
