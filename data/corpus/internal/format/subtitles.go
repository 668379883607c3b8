package format

import (
	"bytes"
	"errors"
	"html"
	"regexp"
	"strings"
)

var (
	cueTimes = regexp.MustCompile(`^-?\d+:-?\d[-\d:,.]*[\s\pZ]*-?->[\s\pZ]*-?\d+:-?\d`)
	digits   = regexp.MustCompile(`^\d+$`)
	wordTime = regexp.MustCompile(`<\d+:[\d:.]+>`)
	// These are tags such as <i>, <v Name> and <00:01.500>, and positions such as {\an8}.
	cueMarkup = regexp.MustCompile(`(?i)</?(?:[ibusc]|ruby|rt)(?:\.[^<> ]*)?>|</?(?:v|lang|font|span)\b[^<>]*>|` +
		`\{\\[^{}]*\}|` + wordTime.String())
)

// subtitleFilter keeps the lines of SubRip's and WebVTT's cues, without numbers, times or markup.
type subtitleFilter struct {
	isWebVTT bool // An empty line then ends a cue, and what follows up to the next times is no text.
	hasCues  bool
	inCue    bool
	number   string // This line of digits is text, unless a cue's times follow it.
	// Automatic captions time each word, and show a line again in the next cues as it rolls up.
	rolls bool
	last  string
}

func newSubtitles() lineFilter { return &subtitleFilter{} }

func (f *subtitleFilter) line(whole string, kept *bytes.Buffer) error {
	switch text := strings.TrimSpace(whole); {
	case cueTimes.MatchString(text):
		f.hasCues, f.inCue, f.number = true, true, ""
	case !f.inCue:
		f.isWebVTT = f.isWebVTT || strings.HasPrefix(text, "WEBVTT")
	case whole == "" && f.isWebVTT:
		f.inCue = false
		f.keepNumber(kept)
	case text == "":
	case digits.MatchString(text) && !f.rolls:
		f.keepNumber(kept)
		f.number = text
	default:
		f.keepNumber(kept)
		isTimed := wordTime.MatchString(text)
		text = strings.TrimSpace(html.UnescapeString(cueMarkup.ReplaceAllString(text, "")))
		isShownAgain := f.rolls && !isTimed && text == f.last
		if text != "" && !isShownAgain {
			kept.WriteString(text + "\n")
		}
		f.rolls, f.last = f.rolls || isTimed, text
	}
	return nil
}

func (f *subtitleFilter) keepNumber(kept *bytes.Buffer) {
	if f.number != "" {
		kept.WriteString(f.number + "\n")
	}
	f.number = ""
}

func (f *subtitleFilter) end(kept *bytes.Buffer) error {
	if !f.hasCues {
		return errors.New(`it has no cue, which starts with times such as "00:00:01,000 --> 00:00:02,500"; ` +
			"to learn it as it is, give -format text")
	}
	f.keepNumber(kept)
	return nil
}
