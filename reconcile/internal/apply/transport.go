package apply

import (
	"errors"
	"net/http"
	"time"

	"fleetdeck/fleet"
	"fleetdeck/internal/k8s/kube"
)

// outageWait is how long a request waits for a member that is out of reach, as while its API server restarts.
const outageWait = 15 * time.Second

// newClient returns a client that reads from a member throughout a run.
func newClient(members *fleet.Fleet, planned *fleet.Member) kube.Client {
	return kube.Client{Transport: sameCluster{fleet: members, planned: planned}, OutageWait: outageWait}
}

var (
	errLeftFleet    = errors.New("the cluster has left the fleet")
	errOtherCluster = errors.New("its name now leads to another cluster than the one that was planned")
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
			return nil, kube.Final{Err: errLeftFleet}
		case member.State == fleet.Ready && s.isOtherCluster(member):
			return nil, kube.Final{Err: errOtherCluster}
		case member.State == fleet.Unreachable:
			return s.tryUnreachable(member, request)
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

// tryUnreachable sends a request if the member is only silent, and so still has its connection.
// Otherwise the error is not final, since a live fleet reconnects.
func (s sameCluster) tryUnreachable(member *fleet.Member, request *http.Request) (*http.Response, error) {
	if s.isOtherCluster(member) {
		return nil, errors.New(member.Problem())
	}
	response, err := member.RoundTrip(request)
	if why, isNotConnected := errors.AsType[kube.NotConnected](err); isNotConnected {
		return nil, why
	}
	return response, err
}

func (s sameCluster) isOtherCluster(member *fleet.Member) bool {
	hasOtherFingerprint := s.planned.Fingerprint != "" && member.Fingerprint != s.planned.Fingerprint
	return member.Identity != s.planned.Identity || hasOtherFingerprint
}
