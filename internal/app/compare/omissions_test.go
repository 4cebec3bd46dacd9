package compare

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestValuesLookAllocatedOnlyIfNearlyAllDiffer(t *testing.T) {
	for values, want := range map[string]bool{
		"a b":               false,
		"a b c":             true,
		"a a b":             false,
		"a a b c":           false,
		"a a a b b b c c c": false,
		"a a b c d e f g h": true,
	} {
		valueByCluster := map[types.UID]string{}
		for i, value := range strings.Fields(values) {
			valueByCluster[types.UID(fmt.Sprint(i))] = value
		}
		if got := looksAllocated(valueByCluster); got != want {
			t.Errorf("%s: got %t, want %t", values, got, want)
		}
	}
}
