package desired

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/helm"
)

func TestTheMarksOfAStoredHelmRecordAreRead(t *testing.T) {
	content, err := os.ReadFile("../../testdata/optional/releases.yaml")
	testbed.Check(t, err)
	first, _, _ := strings.Cut(string(content), "---\n")
	var stored corev1.Secret
	testbed.Check(t, yaml.Unmarshal([]byte(first), &stored))
	record, err := helm.Decode(stored.Data["release"])
	testbed.Check(t, err)
	const want = "map[ConfigMap stored-keys/db:data/url hook ConfigMap stored-keys/db-hook:data/url]"
	testbed.Check(t, testbed.Equal(marksIn(record.Manifest), want))
}
