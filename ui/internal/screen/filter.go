package screen

import (
	"slices"
	"strings"
)

// Filtered is embedded in a screen to give it the Filter method.
type Filtered struct{ FilterText string }

// Filter implements Screen.
func (f *Filtered) Filter() *string { return &f.FilterText }

// Matches reports whether each word of filter occurs in one of the texts. It ignores case.
func Matches(filter string, texts ...string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		containsWord := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
		if !slices.ContainsFunc(texts, containsWord) {
			return false
		}
	}
	return true
}

// MatchingRows returns the rows whose cells match filter.
func MatchingRows(filter string, rows []Row) []Row {
	if filter == "" {
		return rows
	}
	var matching []Row
	for _, row := range rows {
		if row.Matches(filter) {
			matching = append(matching, row)
		}
	}
	return matching
}
