package yamldoc

import (
	"bytes"
	"iter"
)

const (
	maxDepth = 200
	// maxText and maxValues bound all the texts of one budget. A value is an entry of a mapping or an item of a list.
	maxText   = 128 << 20
	maxValues = 5_000_000
	// maxSeparators bounds one document, whose whole tree the parser builds before its values can be counted.
	maxSeparators = 2_000_000
	// maxExpansion bounds what aliases expand to, in bytes of text plus nodeCost for each key and value.
	maxExpansion = 64 << 20
	nodeCost     = 64
)

const (
	tooDeep     = "nesting is deeper than the limit of 200"
	tooExpanded = "aliases expand to more than the limit of 64 MiB or a million values"
	tooMuchText = "with this file, the text is more than the limit of 128 MiB in all; split the bundle"
	tooMany     = "with this file, there are more than the limit of 5 million values in all; split the bundle"
	tooLong     = "the document has more than the limit of 2 million values; split it"
)

// Budget holds the files that are parsed through it to one set of limits, so that many small ones cannot do
// what one large one may not. The zero value has nothing spent.
type Budget struct {
	text, values, expansion int
	// lastKeyWins is set by ParseLastKeyWins.
	lastKeyWins bool
}

// Parse is the function of that name, within what is left of the budget.
func (b *Budget) Parse(file string, text []byte) iter.Seq2[Document, *Error] {
	return func(yield func(Document, *Error) bool) {
		b.text += len(text)
		if b.text > maxText {
			yield(Document{}, &Error{File: file, Line: 1, Message: tooMuchText})
			return
		}
		parseChunks(b, file, text, yield)
	}
}

// Estimate spends what a text seems to need, without parsing it. On a budget of its own,
// it refuses far too much input before any of it has cost time or memory.
func (b *Budget) Estimate(file string, text []byte) *Error {
	b.text += len(text)
	if b.text > maxText {
		return &Error{File: file, Line: 1, Message: tooMuchText}
	}
	b.values += estimateValues(text)
	if b.values > maxValues {
		return &Error{File: file, Line: 1, Message: tooMany}
	}
	return nil
}

// isSpent reports whether no further document can be parsed.
func (b *Budget) isSpent() bool { return b.values > maxValues || b.expansion > maxExpansion }

// countSeparators returns an upper bound on the values in a text. Those in strings and comments count too.
func countSeparators(text []byte) int {
	count := 0
	for i, character := range text {
		switch character {
		case ',', ':', '[':
			count++
		case '-', '?':
			if i+1 == len(text) || text[i+1] <= ' ' {
				count++
			}
		}
	}
	return count
}

// estimateValues counts a value for each line of block style, and for each comma of flow style.
// It passes over block scalars and quoted strings, which may hold any number of either.
func estimateValues(text []byte) int {
	const outside = -1
	count := 0
	scalarIndent := outside // that of the line which has opened a block scalar
	for line := range bytes.Lines(text) {
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		content = bytes.TrimSpace(content)
		inScalar := scalarIndent != outside && indent > scalarIndent
		if inScalar || len(content) == 0 || content[0] == '#' {
			continue
		}
		scalarIndent = outside
		if opensBlockScalar(content) {
			scalarIndent = indent
		}
		commas := countUnquotedCommas(content)
		if commas == 0 && (content[0] == '-' || bytes.IndexByte(content, ':') >= 0) {
			count++
		}
		count += commas
	}
	return count
}

func opensBlockScalar(line []byte) bool {
	line = bytes.TrimRight(line, "+-123456789")
	return bytes.HasSuffix(line, []byte(" |")) || bytes.HasSuffix(line, []byte(" >"))
}

func countUnquotedCommas(line []byte) int {
	count := 0
	var quote byte
	for i := 0; i < len(line); i++ {
		switch character := line[i]; {
		case quote == '"' && character == '\\':
			i++
		case quote != 0 && character == quote:
			quote = 0
		case quote != 0:
		case character == '"', character == '\'':
			quote = character
		case character == ',':
			count++
		}
	}
	return count
}
