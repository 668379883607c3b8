package checkpoints

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

const (
	formatVersion = 3 // the latest; see versionFor
	extension     = ".safetensors"
	lengthSize    = 8        // of the number that starts a file: the length of its JSON header
	maxHeaderSize = 16 << 20 // a vocabulary of all Unicode takes half of it
	maxNesting    = 32       // of the header's JSON, and of the JSON in its strings
)

// The keys of the header's __metadata__, whose values safetensors requires to be strings.
const (
	keyPrefix    = "charrnn."
	keyVersion   = keyPrefix + "version"
	keyHeaderSum = keyPrefix + "header_sha256"
	keyDataSum   = keyPrefix + "data_sha256"
	keyEncoding  = keyPrefix + "encoding"
	keyModel     = keyPrefix + "model" // a model.Config
	keyVocab     = keyPrefix + "vocab" // a vocabRecord
	keyRun       = keyPrefix + "run"   // a runRecord
	keyItems     = keyPrefix + "items" // a List's exported fields, unless all are zero
)

// The tensors beside the weights. All are vectors, and are left out when empty.
const (
	tensorListHashes  = "list.hashes"
	tensorTrainLosses = "run.train_losses"
	tensorValSteps    = "run.val_steps"
	tensorValLosses   = "run.val_losses"
	tensorValSeconds  = "run.val_seconds"
	tensorMoments     = "run.moments"
	tensorHiddenState = "run.carry"
	tensorSeen        = "run.seen"
	tensorScored      = "run.scored"
)

type vocabRecord struct {
	Bytes   bool     `json:"bytes"`
	Symbols []rune   `json:"symbols"`
	Labels  []string `json:"labels,omitempty"`
}

// versionFor is the oldest format that holds a checkpoint. Version 2 added special symbols, and version 3 parts of
// a run without which an older release would resume it wrongly.
func versionFor(c *Checkpoint) int {
	switch {
	case c.Run != nil && (c.Run.HeldOut != nil || c.Run.LossStride > 1):
		return 3
	case c.Vocab.Multiline() || len(c.Vocab.Labels()) > 0:
		return 2
	}
	return 1
}

// runRecord is the part of a Run that does not grow with the model or with time.
type runRecord struct {
	ID           string            `json:"id"`
	Started      time.Time         `json:"started,omitzero"`
	Step         int               `json:"step"`
	Epoch        float64           `json:"epoch"`
	Seconds      float64           `json:"seconds,omitempty"`
	ValLoss      *float64          `json:"val_loss,omitempty"` // so that headers alone rank a folder
	Options      json.RawMessage   `json:"options,omitempty"`
	ImportedFrom string            `json:"imported_from,omitempty"`
	Corpus       string            `json:"corpus"`
	CorpusSHA256 string            `json:"corpus_sha256"`
	CorpusFiles  map[string]string `json:"corpus_files,omitempty"`
	FileSHA256   string            `json:"file_sha256,omitempty"`
	ValSHA256    string            `json:"val_sha256,omitempty"`
	HeldOut      *heldOutRecord    `json:"held_out,omitempty"`
	Chosen       []string          `json:"chosen,omitempty"`
	LossStride   int               `json:"loss_stride,omitempty"`
	Backend      string            `json:"backend"`
	GPUID        int               `json:"gpuid"`
	Device       string            `json:"device"`
}

// blankSum stands in for the header's checksum while that is computed.
var blankSum = strings.Repeat("0", 2*sha256.Size)

func checksum(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:])
}

// sumField returns the bytes in head, a file up to the end of its header, that hold the checksum
// with the given key, or nil. No user's text can pass for the key: JSON escapes its quotes.
func sumField(head []byte, key string) []byte {
	_, rest, _ := bytes.Cut(head, []byte(`"`+key+`":"`))
	if len(rest) < len(blankSum) {
		return nil
	}
	return rest[:len(blankSum)]
}

// headerSum is the checksum of head with that checksum's own field blank.
func headerSum(head []byte) string {
	head = bytes.Clone(head)
	copy(sumField(head, keyHeaderSum), blankSum)
	return checksum(head)
}

// checkNesting refuses JSON whose brackets nest deeper than maxNesting.
func checkNesting(text []byte) error {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == ']' || c == '}':
			depth--
		case c == '[' || c == '{':
			if depth++; depth > maxNesting {
				return fmt.Errorf("its header nests more than %d deep", maxNesting)
			}
		}
	}
	return nil
}
