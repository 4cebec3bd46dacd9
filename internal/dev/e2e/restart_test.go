package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	. "fleetdeck/internal/dev/testbed"
)

func TestRestartAndScaleGoOnAsApplyDoes(t *testing.T) {
	o := newOperator(t, "eu", "us")
	shop := Unique()
	namespace := "-n=" + string(o.Space)
	o.save(shop+"/web.yaml", Deployment("web", "web:1"))
	o.save("fleetdeck.yaml", "clusters: [{match: us, protected: true}]\nbundles:\n", o.bundleEntry(shop, ""))
	o.run(0, "apply", "--all", "--yes", "--allow-protected")

	o.stdin = "y\n"
	o.run(1, "restart", "deploy/web", namespace).prints("restartedAt").complains("Type protected", "Nothing was written")
	restart := runName.FindString(o.run(0, "restart", "deploy", "web", namespace, "--context", "eu").prints("1 done").stdout)
	o.run(0, "plan", "--thorough", "--fail-on-hand-edits")
	o.run(0, "compare", "deploy/web", namespace)
	o.run(2, "undo", restart).complains("there is nothing to undo")

	scaled := o.run(0, "scale", "deploy/web", namespace, "--replicas=5", "--all", "-y", "--allow-protected", "-o=json")
	scaled.complains("the next apply of bundle " + shop + " would take the scale back")
	scale := runName.FindString(scaled.compact().prints(`"outcome":"done"`).stdout)
	o.run(0, "history", "--local").prints("restart web", "scale web")

	Check(t, os.Remove(filepath.Join(o.home, "fleetdeck.yaml")))
	o.stdin = "protected\n"
	o.run(0, "undo", scale).prints("2 done").complains("Type protected")
	o.first.Expect(o.Deployment("web"), "spec.replicas", "2")
}

func TestTheNamespaceOfAContextIsNotPassedOverInSilence(t *testing.T) {
	o := newOperator(t, "eu")
	config := Sandbox(t).Config(o.first.Context())
	config.Contexts["eu"].Namespace = "shop"
	Check(t, clientcmd.WriteToFile(*config, filepath.Join(o.home, ".kube", "config")))
	const passedOver = `the kubeconfig context's namespace ("shop" on eu) is not used`
	o.run(2, "scale", "deploy/absent", "--replicas=1", "--all", "--yes").complains("does not guess the namespace", passedOver)
	o.run(2, "logs", "deploy/absent").complains("warning: " + passedOver)
	o.run(2, "restart", "deploy/absent", "-n", "default").complains("has Deployment default/absent")
}

func TestRestartAndScaleRefuseWhatIsUnclear(t *testing.T) {
	o := newOperator(t)
	o.run(2, "scale", "deploy/web").complains("--replicas is missing")
	o.run(2, "scale", "deploy/web", "--replicas=-1").complains("give a whole number")
	o.run(2, "restart", "deploy/web", "--yes").complains("does not guess which clusters")
	o.run(2, "restart", "deploy/web", "--read-only").complains("nothing is written with --read-only")
}
