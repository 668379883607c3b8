package data

import (
	"bytes"
	"context"
	"fmt"
	"io"
)

// findStream makes a stream that can be read only once fit for two passes.
func findStream(ctx context.Context, source string, stream rawFile, o LoadOptions) (rawText, error) {
	stream.name = Describe(source)
	if o.IsList() { // Most of it may be repeats or other columns, which are not worth holding.
		return bufferHead(ctx, source, stream)
	}
	return spool(ctx, source, stream)
}

// bufferHead keeps only enough of a stream to judge its encoding by. Reading stops when ctx ends.
func bufferHead(ctx context.Context, source string, stream rawFile) (rawText, error) {
	rest, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		r, err := stream.open(true)
		if err == nil {
			defer r.Close() //nolint:errcheck // It is only read.
			_, err = io.Copy(writer, r)
		}
		writer.CloseWithError(err)
	}()
	start, err := readHead(rest, detectLength)
	if err != nil {
		return rawText{}, fmt.Errorf("cannot read %s: %w", stream.name, err)
	}
	open := func(last bool) (io.ReadCloser, error) {
		if last {
			return io.NopCloser(start), nil
		}
		return io.NopCloser(bytes.NewReader(start.head)), nil
	}
	return rawText{source, []rawFile{{name: stream.name, open: open, partial: len(start.head) == detectLength}}}, nil
}

// spool copies a stream to memory. It returns as soon as ctx ends,
// since a terminal or a pipe may never do so.
func spool(ctx context.Context, source string, stream rawFile) (rawText, error) {
	held, done := newPagedBytes(memoryLimit()), make(chan error, 1)
	go func() {
		done <- stream.read(true, func(r io.Reader) error {
			_, err := io.Copy(held, r)
			return err
		})
	}()
	select {
	case <-ctx.Done():
		return rawText{}, ctx.Err()
	case err := <-done:
		if err != nil {
			held.free()
			return rawText{}, err
		}
		open := func(last bool) (io.ReadCloser, error) { return io.NopCloser(held.reader(last)), nil }
		return rawText{source, []rawFile{{name: stream.name, size: held.length, open: open}}}, nil
	}
}
