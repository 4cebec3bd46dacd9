package fleet

import "sync"

// clusterKey is equal for two ready members only if they are known to reach the same cluster.
type clusterKey struct {
	identity, fingerprint string
	// settings is set for a cluster that tells nothing of itself. Only the very same requests are sure to reach it again.
	settings settingsDigest
}

func clusterKeyOf(member *Member) clusterKey {
	key := clusterKey{identity: member.Identity, fingerprint: member.Fingerprint}
	if !member.hasUID && member.Fingerprint == "" && member.settings != nil {
		key.settings = member.settings.digest
	}
	return key
}

// aliasIndex finds the other names of a member's cluster.
type aliasIndex struct {
	built     sync.Once
	byCluster map[clusterKey][]*Member
	// absentBySettings names the candidates that are not ready members.
	absentBySettings map[settingsDigest][]string
}

// add takes nil for the member of a candidate that is not selected.
func (x *aliasIndex) add(c *candidate, member *Member) {
	if member == nil || member.State != Ready {
		x.absentBySettings[c.settings.digest] = append(x.absentBySettings[c.settings.digest], c.name)
		return
	}
	key := clusterKeyOf(member)
	x.byCluster[key] = append(x.byCluster[key], member)
}

// Absence is why a name is not among the aliases of a cluster that it may lead to.
type Absence string

// The absences.
const (
	AliasConnecting Absence = "connecting"
	AliasDown       Absence = "down"
	AliasUnselected Absence = "unselected"
	// AliasUnlisted is for a name that no kubeconfig or hub has.
	AliasUnlisted Absence = "unlisted"
	// AliasUnproven is for a ready member that is known neither to reach the same cluster nor to reach another.
	AliasUnproven Absence = "unproven"
)

var absenceWords = map[Absence]string{
	AliasConnecting: "is still connecting",
	AliasDown:       "does not answer",
	AliasUnselected: "is not selected",
	AliasUnlisted:   "is not in the fleet",
	AliasUnproven:   "cannot be told from this cluster without the right to get namespace kube-system",
}

// String gives words that can follow the name in a message.
func (a Absence) String() string { return absenceWords[a] }

// AbsentAlias is a name that may lead to a member's cluster, and is not among its Aliases.
type AbsentAlias struct {
	// Member has only the name, the labels and the protection, which is enough for a Selector.
	Member  *Member
	Absence Absence
}
