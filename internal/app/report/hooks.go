package report

import (
	"fmt"

	"fleetdeck/internal/base/printable"
	"fleetdeck/reconcile"
)

// Hooks gives a heading and a line for each hook, as in "  shop: pre-upgrade Job shop/migrate on eu".
// Without hooks it gives none.
func Hooks(hooks []reconcile.Hook, describe func(members []string) string) []string {
	if len(hooks) == 0 {
		return nil
	}
	lines := []string{"hooks, in the order in which they run; no dry-run shows what they do:"}
	for _, hook := range hooks {
		name := printable.Object(hook.Kind, hook.Namespace, hook.Name)
		lines = append(lines, fmt.Sprintf("  %s: %s %s on %s", hook.Bundle, hook.Event, name, describe(hook.Members)))
	}
	return lines
}
