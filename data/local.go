package data

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// LocalSize returns the size in bytes of what Load would read for a Corpus.Source, if that is in
// files on this machine. It is false for what is missing, a stream, or still to be downloaded.
// It does not count subfolders.
func LocalSize(ctx context.Context, source string) (size int64, ok bool) {
	for part := range strings.SplitSeq(source, SourceSeparator) {
		partSize, ok := localSize(ctx, part)
		if !ok {
			return 0, false
		}
		size += partSize
	}
	return size, true
}

func localSize(ctx context.Context, source string) (size int64, ok bool) {
	if source == "" || source == stdinSource {
		return 0, false
	}
	var places []string
	if !prefersNamedCorpus(source) {
		places = append(places, source)
	}
	if _, named := downloads[source]; named {
		places = append(places, filepath.Join("data", source, inputFile))
		if dir := os.Getenv("CHARRNN_DATA"); dir != "" {
			places = append(places, filepath.Join(dir, source, inputFile))
		}
	}
	for _, place := range places {
		if _, err := os.Stat(filepath.Join(place, inputFile)); err == nil {
			place = filepath.Join(place, inputFile)
		}
		info, err := os.Stat(place)
		if err == nil && info.IsDir() {
			return totalSize(listFiles(place))
		}
		if err == nil {
			return info.Size(), info.Mode().IsRegular()
		}
	}
	if source == goSource {
		found, err := findGoSource(ctx)
		return totalSize(found.files, err)
	}
	d, named := downloads[source]
	cache, err := cachePath(source)
	if !named || err != nil {
		return 0, false
	}
	text, err := os.ReadFile(cache)
	return int64(len(text)), err == nil && digest(text) == d.sha256
}

func totalSize(files []rawFile, err error) (size int64, ok bool) {
	for _, file := range files {
		size += file.size
	}
	return size, err == nil
}
