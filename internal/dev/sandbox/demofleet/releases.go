package demofleet

import (
	"context"
	"fmt"

	"fleetdeck/internal/dev/sandbox"
	"fleetdeck/internal/k8s/helm"
	"fleetdeck/internal/k8s/kube"
)

// recordSecret takes the name of a release, its status and its record.
const recordSecret = `apiVersion: v1
kind: Secret
metadata:
  namespace: kube-system
  name: sh.helm.release.v1.%[1]s.v1
  labels: {owner: helm, name: %[1]s, status: %[2]s, version: "1"}
type: helm.sh/release.v1
stringData: {release: %[3]q}
`

// release is a Helm release that has a record and no objects. It is named as its chart.
type release struct {
	chart  helm.ChartName
	status helm.Status
	// manager is the field manager that writes the record.
	manager string
}

var (
	ingressChart      = helm.ChartName{Name: "ingress", Version: "4.12.0", AppVersion: "1.12.0"}
	olderIngressChart = helm.ChartName{Name: "ingress", Version: "4.11.3", AppVersion: "1.11.3"}
	certificatesChart = helm.ChartName{Name: "certificates", Version: "1.16.2", AppVersion: "1.16.2"}

	ingressRelease            = release{chart: ingressChart, status: helm.Deployed, manager: "helm"}
	olderIngressRelease       = release{chart: olderIngressChart, status: helm.Deployed, manager: "helm"}
	certificatesRelease       = release{chart: certificatesChart, status: helm.Deployed, manager: "helm-controller"}
	failedCertificatesRelease = release{chart: certificatesChart, status: helm.Failed, manager: "helm-controller"}
)

func storeReleases(ctx context.Context, server *sandbox.Server, releases ...release) error {
	for _, r := range releases {
		chart := kube.JSON(map[string]helm.ChartName{"metadata": r.chart})
		record := &helm.Record{Name: r.chart.Name, Namespace: "kube-system", Revision: 1, Chart: chart}
		secret := fmt.Sprintf(recordSecret, r.chart.Name, r.status, record.WithStatus(r.status, "").Encode())
		if err := server.Apply(ctx, r.manager, secret); err != nil {
			return err
		}
	}
	return nil
}
