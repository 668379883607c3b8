package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/itchyny/gojq"

	"github.com/charrnn/charrnn/data/quote"
)

// prelude hides the functions whose results do not follow from the corpus. gojq itself gives a program no files,
// modules or environment unless it is told to. It also keeps a misspelt field from being learnt as the word null.
const prelude = `def _clock: error("it may not read the clock or the time zone, since a run must repeat");
	def now: _clock; def localtime: _clock; def strflocaltime(f): _clock;
	def _tostring: tostring;
	def tostring: if . != null then _tostring else
		error("it would write null into a text; check the field's name, or write (.field // \"\")") end; .`

// compile returns nil for no program.
func compile(program string) (code *gojq.Code, err error) {
	if program == "" {
		return code, err
	}
	query, err := gojq.Parse(program)
	if fault, ok := errors.AsType[*gojq.ParseError](err); ok {
		return nil, fmt.Errorf("%w, after %d bytes", err, fault.Offset)
	}
	if err != nil {
		return nil, err
	}
	hidden, _ := gojq.Parse(prelude) // A test checks that it parses.
	query.FuncDefs = append(hidden.FuncDefs, query.FuncDefs...)
	return gojq.Compile(query)
}

// startProgram compiles any jq program. Until stop is called, it ends the reading if that outgrows the memory,
// since Go cannot recover from running out.
func (r *reading) startProgram() (stop func(), err error) {
	r.program, err = compile(r.options.JQ)
	if r.program == nil {
		return func() {}, err
	}
	ctx, cancel := context.WithCancelCause(r.ctx)
	r.ctx = ctx
	limit := uint64(r.visitor.Memory)
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for ctx.Err() == nil {
			metrics.Read(heap)
			if heap[0].Value.Uint64() > limit {
				cancel(fmt.Errorf("it takes over %s of memory; look for a loop that never ends",
					humanize.IBytes(limit)))
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return func() { cancel(nil) }, nil
}

// run uses what the program gives for one input. where names that input, for an error.
func (r *reading) run(input any, where func() string) error {
	outputs := r.program.RunWithContext(r.ctx, input)
	for {
		output, more := outputs.Next()
		if !more {
			return nil
		}
		fault, isFault := output.(error)
		object, isObject := output.(map[string]any)
		if !isFault && !isObject {
			fault = r.checkItem(output)
		}
		if r.ctx.Err() != nil {
			fault = context.Cause(r.ctx)
		}
		var err error
		switch text, isText := output.(string); {
		case fault != nil:
			err = fmt.Errorf("-jq failed on %s: %w", where(), fault)
		case isObject:
			err = r.fields.useObject(object, func() string { return "what -jq gave for " + where() })
		case output == nil:
			r.layout.Skipped++
		case isText:
			err = r.use(text, "", "", where)
		default:
			err = r.use(asJSON(output), "", "", where)
		}
		if err != nil {
			return err
		}
	}
}

// checkItem refuses an output, other than an object, that cannot be an item.
func (r *reading) checkItem(output any) error {
	switch output.(type) {
	case nil:
		return nil
	case []any:
		return fmt.Errorf(`it gave the array %s; end it with "| .[]" for an item of each element, `+
			`or with "| join(\" \")" for one of them all`, quote.Start(asJSON(output)))
	case bool:
		return fmt.Errorf("it gave %v; to keep the records that pass a test, write select(TEST)", output)
	}
	if r.options.Column != "" { // A label or a weight needs one too.
		return fmt.Errorf("it gave %s, which has no field for -column; give an object, such as {text, topic}, "+
			"or if the text is a table, -format csv", quote.Start(asJSON(output)))
	}
	return nil
}

func asJSON(value any) string {
	text, _ := gojq.Marshal(value) // It never fails.
	return string(text)
}

// runOnJSON runs the program on each value of the text: a whole document, or a line of JSON Lines.
func (r *jsonReader) runOnJSON() error {
	// As Go's values, a document takes about ten times its size.
	r.window.limit = max(int(r.visitor.Memory/16), maxRecordBytes)
	for r.decoder.More() {
		r.window.startRecord(r.decoder.InputOffset())
		if bytes.HasPrefix(r.window.kept[r.window.recordStart():], []byte(";")) {
			break // It ends a script.
		}
		var value any
		if err := r.decoder.Decode(&value); err != nil {
			return r.explain(err)
		}
		if err := r.run(value, r.where); err != nil {
			return err
		}
	}
	return r.readEnd()
}
