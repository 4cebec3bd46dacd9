package apply

import (
	"errors"
	"net/http"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
)

// sameCluster sends over a member's current connection, so that a run outlives a
// rotated credential, but never to another cluster than the one that was planned.
type sameCluster struct {
	fleet   *fleet.Fleet
	planned *fleet.Member
}

// RoundTrip waits while the member is connecting.
func (s sameCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	snapshot := s.fleet.Snapshot()
	for {
		member := snapshot.Member(s.planned.Name)
		switch {
		case member == nil:
			return nil, kube.Final{Err: errors.New("the cluster has left the fleet")}
		case member.State == fleet.Ready && member.Identity != s.planned.Identity:
			return nil, kube.Final{Err: errors.New("its name now leads to another cluster than the one that was planned")}
		case member.State != fleet.Connecting:
			return member.RoundTrip(request)
		}
		var err error
		snapshot, err = s.fleet.Next(request.Context(), snapshot.Revision)
		if err != nil {
			return nil, err
		}
	}
}
