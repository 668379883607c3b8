package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data/corpus/internal/source"
	"github.com/charrnn/charrnn/data/quote"
)

var (
	trainingName = regexp.MustCompile(`(?i)(^|[^a-z])train(ing)?($|[^a-z])`)
	heldOutName  = regexp.MustCompile(`(?i)(^|[^a-z])(val|valid|validation|dev|test)($|[^a-z])`)
)

// maxParts is the most files and subfolders that a data set which comes already split is taken to have.
// Among more, "train" and "test" are only words.
const maxParts = 10

// CheckApart refuses a corpus that would train on files which are meant to be held out: those of its validation
// text, or the test files in the folder of a data set that comes already split.
func (c *Corpus) CheckApart() error {
	if c.Val != nil {
		shared := firstSharedFile(c.Val.found.Files, c.found.Files)
		if shared != "" {
			return fmt.Errorf("%s is in both the corpus and the validation text, so it would be trained on; "+
				"move it out of the corpus, or name only the files to train on", shared)
		}
	}
	for _, folder := range c.found.Folders {
		training, heldOut := splitParts(partsOf(folder, c.found.Files))
		if len(training) > 0 && heldOut != "" {
			return fmt.Errorf("the folder %s holds a data set that is already split, and all of it would train\n"+
				"to keep the parts apart, give this in place of the folder: %s -val_data %s\n"+
				"to train on them all, name each of them",
				folder, strings.Join(training, " "), quote.Path(heldOut))
		}
	}
	return nil
}

// firstSharedFile returns a file of the first list that is in the second under any name, or "".
func firstSharedFile(first, second []source.File) string {
	bySize, names := map[int64][]os.FileInfo{}, map[string]bool{}
	for _, file := range second {
		names[file.Name] = filepath.IsAbs(file.Name) // An archive's members have nothing else to go by.
		info, err := os.Stat(file.Name)
		if err == nil && filepath.IsAbs(file.Name) { // Standard input and downloads have no path.
			bySize[info.Size()] = append(bySize[info.Size()], info)
		}
	}
	for _, file := range first {
		info, err := os.Stat(file.Name)
		isSame := func(other os.FileInfo) bool { return os.SameFile(info, other) }
		if names[file.Name] || err == nil && slices.ContainsFunc(bySize[info.Size()], isSame) {
			return file.Name
		}
	}
	return ""
}

// partsOf returns the entries of a folder that files were read from. The files are in name order.
func partsOf(folder string, files []source.File) (parts []string) {
	for _, file := range files {
		within, found := strings.CutPrefix(file.Name, folder+string(filepath.Separator))
		if found {
			entry, _, _ := strings.Cut(within, string(filepath.Separator))
			parts = append(parts, filepath.Join(folder, entry))
		}
	}
	return slices.Compact(parts)
}

// splitParts returns the parts that are named for training, quoted for a shell, and the best one to validate on.
func splitParts(parts []string) (training []string, heldOut string) {
	if len(parts) > maxParts {
		return nil, ""
	}
	for _, part := range parts {
		name := filepath.Base(part)
		isBetter := heldOut == "" || strings.Contains(strings.ToLower(filepath.Base(heldOut)), "test")
		if trainingName.MatchString(name) {
			training = append(training, quote.Path(part))
		} else if heldOutName.MatchString(name) && isBetter {
			heldOut = part
		}
	}
	return training, heldOut
}
