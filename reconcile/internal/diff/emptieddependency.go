package diff

import (
	"fmt"
	"strings"
)

// warnOfDependents adds a notice if a member loses all of a bundle that another of its bundles depends on.
func warnOfDependents(result *Result) {
	target := result.Target
	if !asksForNothing(target) || len(result.Operations) == 0 || target.Source == nil {
		return
	}
	orders := target.Source.Orders()
	var dependents []string
	for _, renderer := range target.Source.All() {
		order, _ := orders.Of(renderer.Bundle) // the plan reports a fault of dependsOn elsewhere
		if order.Follows(target.Bundle.Name) && len(target.Neighbours().Wanted[renderer.Bundle.Name]) > 0 {
			dependents = append(dependents, renderer.Bundle.Name)
		}
	}
	if len(dependents) > 0 {
		const notice = "bundle %s is to be removed, but what depends on it stays: bundle %s"
		result.Notices = append(result.Notices, fmt.Sprintf(notice, target.Bundle.Name, strings.Join(dependents, ", ")))
	}
}
