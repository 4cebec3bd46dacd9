package config

import (
	"slices"
	"strings"
)

// nearest returns the first of the candidates that are spelt most like a word.
func nearest(word string, candidates []string) string {
	return slices.MinFunc(candidates, func(a, b string) int { return editDistance(word, a) - editDistance(word, b) })
}

// editDistance is the Levenshtein distance between two words, whatever their case.
func editDistance(a, b string) int {
	a = strings.ToLower(a)
	b = strings.ToLower(b)
	// previous[j] is the distance between a[:i] and b[:j], and current[j] that between a[:i+1] and b[:j].
	previous := make([]int, len(b)+1)
	current := make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range len(a) {
		current[0] = i + 1
		for j := range len(b) {
			substitution := previous[j]
			if a[i] != b[j] {
				substitution++
			}
			current[j+1] = min(substitution, current[j]+1, previous[j+1]+1)
		}
		previous, current = current, previous
	}
	return previous[len(b)]
}
