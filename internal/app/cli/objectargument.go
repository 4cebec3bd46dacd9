package cli

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetdeck/fleet"
	"fleetdeck/internal/app/inspect"
	"fleetdeck/internal/base/printable"
)

// objectArgument names an object as kubectl does. Only the members can tell which kind is meant.
type objectArgument struct{ kind, name string }

// parseObjectArgument reads the arguments KIND/NAME, or KIND NAME.
func parseObjectArgument(args []string) (objectArgument, error) {
	kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if kind == "" || name == "" || len(content.IsPathSegmentName(name)) > 0 {
		return objectArgument{}, fmt.Errorf("%q does not name one object; write KIND/NAME, such as deploy/web, "+
			"and give its namespace with -n", strings.Join(args, " "))
	}
	return objectArgument{kind: kind, name: name}, nil
}

// resolve returns the object in the namespace of -n, which may be empty.
func (o objectArgument) resolve(members []*fleet.Member, namespace string) (inspect.Ref, error) {
	kind, err := inspect.ResolveKind(members, o.kind)
	return kind.Ref(cmp.Or(namespace, metav1.NamespaceDefault), o.name), err
}

// contextNamespacesPassedOver says in a clause where kubectl would look for an object in another namespace.
// It is empty if that is nowhere, as when -n has given one.
func contextNamespacesPassedOver(members []*fleet.Member, ref inspect.Ref, givenNamespace string) string {
	const maxNamed = 3
	var contexts []string
	for _, member := range members {
		if member.ContextNamespace != "" && member.ContextNamespace != ref.Namespace {
			contexts = append(contexts, fmt.Sprintf("%q on %s", member.ContextNamespace, member.Name))
		}
	}
	if givenNamespace != "" || ref.Namespace == "" || len(contexts) == 0 {
		return ""
	}
	return "the kubeconfig context's namespace (" + printable.FirstFew(contexts, maxNamed) + ") is not used"
}
