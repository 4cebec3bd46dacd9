package manifest

import "bytes"

// minObjectCount returns a lower bound on the number of objects in a text, without parsing it.
//
// The reader also counts as it parses, but that alone would come too late: a List is one document,
// whose whole tree is built before its first item is seen, at about fifty times the size of its text.
//
// Every object has a metadata key, and those of objects lie shallower than any inside them.
// A metadata key with an items key at the same depth may be a list's own, so it is not counted.
func minObjectCount(text []byte) int {
	var counts keyCounts
	start := bytes.TrimLeft(text, " \t\n")
	if bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")) {
		counts.scanJSON(start)
	} else {
		counts.scanYAML(text)
	}
	for _, atDepth := range counts {
		if atDepth.metadata > atDepth.items {
			return atDepth.metadata - atDepth.items
		}
	}
	return 0
}

// countedDepths is how many depths are looked at. Objects lie near the top.
const countedDepths = 16

// keyCounts counts two keys at each depth: the indentation in YAML, or the number of open brackets in JSON.
type keyCounts [countedDepths]struct{ metadata, items int }

func (c *keyCounts) scanYAML(text []byte) {
	for line := range bytes.Lines(text) {
		key := bytes.TrimLeft(line, " -")
		depth := len(line) - len(key)
		isFlowObject := bytes.HasPrefix(key, []byte("{")) && bytes.Contains(key, []byte(" metadata:"))
		switch {
		case depth >= countedDepths:
		case isFlowObject, bytes.HasPrefix(key, []byte("metadata:")):
			c[depth].metadata++
		case bytes.HasPrefix(key, []byte("items:")):
			c[depth].items++
		}
	}
}

func (c *keyCounts) scanJSON(text []byte) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			switch {
			case depth < 0 || depth >= countedDepths:
			case bytes.HasPrefix(text[i:], []byte(`"metadata":`)):
				c[depth].metadata++
			case bytes.HasPrefix(text[i:], []byte(`"items":`)):
				c[depth].items++
			}
			i = closingQuote(text, i)
		}
	}
}

// closingQuote returns the index at which a JSON string ends, or one beyond the text.
func closingQuote(text []byte, opening int) int {
	i := opening + 1
	for i < len(text) && text[i] != '"' {
		if text[i] == '\\' {
			i++
		}
		i++
	}
	return i
}
