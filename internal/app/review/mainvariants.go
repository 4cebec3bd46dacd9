package review

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// mainVariantsOf joins the variants that differ only where nearly all members do, and returns the members of each
// that is left, the largest first. A hotfix then stands out although each member has a checksum of its own.
func mainVariantsOf(variants []Variant, sections []section) [][]string {
	signatures := signaturesOf(variants, sections)
	bySignature := map[string][]Variant{}
	for number, variant := range variants {
		bySignature[signatures[number]] = append(bySignature[signatures[number]], variant)
	}
	var main [][]string
	for _, joined := range bySignature {
		main = append(main, membersOf(joined))
	}
	slices.SortFunc(main, func(a, b []string) int { return cmp.Or(len(b)-len(a), slices.Compare(a, b)) })
	return main
}

// signaturesOf returns a text for each variant, which is the same for those that differ only where nearly all members do.
func signaturesOf(variants []Variant, sections []section) []string {
	hiddenIDs := sets.New[string]()
	for _, variant := range variants {
		hiddenIDs.Insert(variant.hiddenID)
	}
	hiddenIsScattered := areScattered(hiddenIDs.Len(), len(membersOf(variants)))
	signatures := make([]string, len(variants))
	if !hiddenIsScattered && !slices.ContainsFunc(sections, func(part section) bool { return part.isScattered }) {
		for number := range variants {
			signatures[number] = fmt.Sprint(number)
		}
		return signatures
	}
	for number, variant := range variants {
		signatures[number] = variant.Reason + "\n"
		if !hiddenIsScattered {
			signatures[number] += variant.hiddenID
		}
	}
	for i, numbers := range divisionsOf(sections) {
		for _, number := range numbers {
			signatures[number] += fmt.Sprint(" ", i)
		}
	}
	return signatures
}

// divisionsOf returns each different set of variants for which a section or a line holds, but for the scattered ones.
func divisionsOf(sections []section) [][]int {
	var divisions [][]int
	known := sets.New[string]()
	add := func(numbers []int) {
		if key := fmt.Sprint(numbers); !known.Has(key) {
			known.Insert(key)
			divisions = append(divisions, numbers)
		}
	}
	for _, part := range sections {
		if part.isScattered {
			continue
		}
		add(part.variants)
		for _, only := range part.restrictions {
			add(only.numbers)
		}
	}
	return divisions
}
