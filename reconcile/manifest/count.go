package manifest

import "bytes"

// surelyHolds counts a text's objects from below without parsing it, so that a list of a million
// is refused at once. Every object has a metadata key, and those of objects lie shallower than those
// inside them. One that has an items key beside it may be a list's own, with the objects below it.
func surelyHolds(text []byte) int {
	var keys depths
	if start := bytes.TrimLeft(text, " \t\n"); bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")) {
		keys.scanJSON(start)
	} else {
		keys.scanYAML(text)
	}
	for _, at := range keys {
		if at.metadata > at.items {
			return at.metadata - at.items
		}
	}
	return 0
}

// depths counts two keys by their indentation, or by the brackets around them.
type depths [16]struct{ metadata, items int }

func (d *depths) note(depth int, metadata, items bool) {
	switch {
	case depth < 0 || depth >= len(d):
	case metadata:
		d[depth].metadata++
	case items:
		d[depth].items++
	}
}

func (d *depths) scanYAML(text []byte) {
	for line := range bytes.Lines(text) {
		key := bytes.TrimLeft(line, " -")
		d.note(len(line)-len(key), bytes.HasPrefix(key, []byte("metadata:")) || bytes.HasPrefix(key, []byte("{")) && bytes.Contains(key, []byte(" metadata:")),
			bytes.HasPrefix(key, []byte("items:")))
	}
}

func (d *depths) scanJSON(text []byte) {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			d.note(depth, bytes.HasPrefix(text[i:], []byte(`"metadata":`)), bytes.HasPrefix(text[i:], []byte(`"items":`)))
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
}
