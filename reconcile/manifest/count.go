package manifest

import "bytes"

// surelyHolds counts a text's objects from below without parsing it, so that a list
// of a million is refused at once. Every object has a metadata key, and those of objects lie
// shallower than those inside them; a list's own is the only one at its depth.
func surelyHolds(text []byte) int {
	var byDepth [16]int
	note := func(depth int) {
		if 0 <= depth && depth < len(byDepth) {
			byDepth[depth]++
		}
	}
	if start := bytes.TrimLeft(text, " \t\n"); bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")) {
		scanJSON(start, note)
	} else {
		scanYAML(text, note)
	}
	for _, count := range byDepth {
		if count > 1 {
			return count
		}
	}
	return 0
}

func scanYAML(text []byte, note func(depth int)) {
	for line := range bytes.Lines(text) {
		key := bytes.TrimLeft(line, " -")
		if bytes.HasPrefix(key, []byte("metadata:")) || bytes.HasPrefix(key, []byte("{")) && bytes.Contains(key, []byte(" metadata:")) {
			note(len(line) - len(key))
		}
	}
}

func scanJSON(text []byte, note func(depth int)) {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			if bytes.HasPrefix(text[i:], []byte(`"metadata":`)) {
				note(depth)
			}
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
}
