package desired

import "sync"

// UninstallTarget asks a member to hold nothing of a bundle. It reads none of the bundle's files.
// The bundles of in are the others of the settings, and why is Uninstalled or Released.
func UninstallTarget(in *Inputs, bundle *Bundle, why Removal) *Target {
	neighbours := sync.OnceValue(func() *Neighbours {
		if why == Released { // nothing is deleted, so it does not matter what they want
			return &Neighbours{}
		}
		return in.neighbours(NewKinds(in.Member.Catalog))
	})
	return &Target{
		Member:     in.Member,
		Aliases:    in.Aliases,
		Absent:     in.Absent,
		Names:      in.names(nil),
		Bundle:     bundle,
		Neighbours: neighbours,
		Charts:     in.Charts,
		Whole:      true,
		Uninstall:  why,
		Source:     in.Bundles,
		Render:     &Render{},
	}
}
