package options

import (
	"cmp"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/model"
)

// Field is the declaration of one option.
type Field struct {
	Name  string
	Topic string
	tag   reflect.StructTag
	index []int
}

// Fields has every option, in the order of Options.
var Fields = readFields()

func readFields() (fields []Field) {
	topic := ""
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Options]()) {
		if !field.Anonymous {
			topic = cmp.Or(field.Tag.Get("topic"), topic)
			fields = append(fields, Field{field.Tag.Get("json"), topic, field.Tag, field.Index})
		}
	}
	return fields
}

// Names lists the options that have a trait.
func Names(trait Trait) (names []string) {
	for _, f := range Fields {
		if f.Is(trait) {
			names = append(names, f.Name)
		}
	}
	return names
}

// IsFor reports whether a command other than train takes an option.
func IsFor(command, name string) bool {
	isTaken := func(f Field) bool { return f.Name == name && slices.Contains(f.words("for"), command) }
	return slices.ContainsFunc(Fields, isTaken)
}

// Is reports whether the option has a trait.
func (f Field) Is(trait Trait) bool { return slices.Contains(f.words("is"), string(trait)) }

// Get returns the option's value in o.
func (f Field) Get(o Options) any { return f.in(&o).Interface() }

func (f Field) in(o *Options) reflect.Value { return reflect.ValueOf(o).Elem().FieldByIndex(f.index) }

func (f Field) group() string { return f.tag.Get("group") }

func (f Field) words(key string) []string { return strings.Fields(f.tag.Get(key)) }

// choices returns the words that the option may be, or none if it is free. Two lists come from the engines' tables.
func (f Field) choices() []string {
	switch f.tag.Get("oneof") {
	case "$cells":
		return strings.Fields(strings.Trim(fmt.Sprint(model.Cells()), "[]"))
	case "$optimizers":
		return session.Methods()
	}
	return f.words("oneof")
}

// Defaults returns char-rnn's defaults.
func Defaults() (o Options) {
	var parser flag.FlagSet
	o.Declare(&parser, "train")
	for _, f := range Fields {
		if value, ok := f.tag.Lookup("default"); ok {
			_ = parser.Set(f.Name, value) // A test checks that each one parses.
		}
	}
	return o
}

// Declare adds to flags the options that a command takes, and returns their names. The flags set o, whose values
// are their defaults.
func (o *Options) Declare(flags *flag.FlagSet, command string) (names []string) {
	for _, f := range Fields {
		if command != "train" && !slices.Contains(f.words("for"), command) {
			continue
		}
		names = append(names, f.Name)
		help := strings.NewReplacer("{", "`", "}", "`").Replace(f.tag.Get("help"))
		if len(f.choices()) > 0 {
			help += ": " + quote.Or(f.choices())
		}
		switch value := f.in(o).Addr().Interface().(type) {
		case *bool:
			flags.BoolVar(value, f.Name, *value, help)
		case *int:
			flags.IntVar(value, f.Name, *value, help)
		case *int64:
			flags.Int64Var(value, f.Name, *value, help)
		case *float64:
			flags.Float64Var(value, f.Name, *value, help)
		case *model.Cell:
			flags.StringVar((*string)(value), f.Name, string(*value), help)
		case *string:
			flags.StringVar(value, f.Name, *value, help)
		}
	}
	return names
}

// isNeeded reports whether an option must be given to repeat a run that has recorded o.
func (f Field) isNeeded(o, defaults Options) bool {
	usualShares := o.TrainFrac == defaults.TrainFrac && o.ValFrac == defaults.ValFrac
	undoesParent := f.Is(Inherited) || f.Name == "min_count" || f.Name == "lines" && !o.IsList() ||
		f.Name == "unique" && o.IsList()
	wouldBeInherited := o.InitFrom != "" && undoesParent
	wouldFollow := strings.HasSuffix(f.Name, "_frac") && !usualShares
	keepsBudgetAway := f.Name == "max_epochs"
	return f.Get(o) != f.Get(defaults) || wouldBeInherited || wouldFollow || keepsBudgetAway
}

// Command is the command line that repeats a run on a device. A negative gpuid is left out.
func (o Options) Command(backend string, gpuid int) string {
	words := []string{"charrnn train", o.Flags(func(Field) bool { return true }), "-backend", quote.Shell(backend)}
	if gpuid >= 0 {
		words = append(words, "-gpuid", strconv.Itoa(gpuid))
	}
	return strings.Join(words, " ")
}

// Flags is the part of Command that gives some of the options.
func (o Options) Flags(isWanted func(Field) bool) string {
	var words []string
	defaults := Defaults()
	byName := func(a, b Field) int { return strings.Compare(a.Name, b.Name) }
	for _, f := range slices.SortedFunc(slices.Values(Fields), byName) {
		switch {
		case !isWanted(f) || !f.isNeeded(o, defaults):
		case f.Name == "data" && strings.Contains(o.Data, corpus.SourceSeparator):
			for path := range strings.SplitSeq(o.Data, corpus.SourceSeparator) {
				words = append(words, quote.Shell(path))
			}
		case f.Get(o) == true:
			words = append(words, "-"+f.Name)
		default:
			words = append(words, "-"+f.Name, quote.Shell(fmt.Sprint(f.Get(o))))
		}
	}
	return strings.Join(words, " ")
}
