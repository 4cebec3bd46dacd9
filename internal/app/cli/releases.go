package cli

import (
	"cmp"
	"fmt"
	"slices"

	"fleetdeck/internal/app/releases"
	"fleetdeck/internal/base/roster"
)

// This file prints the Helm releases of the command bundles.

// maxDifferingNamed is how many members that stand out are named one by one, where no rule describes them.
const maxDifferingNamed = 12

type releaseJSON struct {
	Cluster    string `json:"cluster"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Chart      string `json:"chart"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	Status     string `json:"status"`
	Revision   int    `json:"revision"`
	Bundle     string `json:"bundle"`
	Controller string `json:"controller"`
	Differs    bool   `json:"differs"`
	Unreadable bool   `json:"unreadable"`
}

// releasesJSON is sorted by cluster, namespace and name.
func releasesJSON(survey *releases.Survey) []releaseJSON {
	entries := []releaseJSON{}
	for _, row := range survey.Rows {
		for _, instance := range row.Instances {
			entries = append(entries, releaseJSON{
				Cluster:    instance.Member,
				Namespace:  row.Release.Namespace,
				Name:       row.Release.Name,
				Chart:      instance.Chart.Name,
				Version:    instance.Chart.Version,
				AppVersion: instance.Chart.AppVersion,
				Status:     string(instance.Status),
				Revision:   instance.Revision,
				Bundle:     instance.Bundle,
				Controller: instance.Controller,
				Differs:    instance.Differs,
				Unreadable: instance.IsUnreadable(),
			})
		}
	}
	slices.SortStableFunc(entries, func(a, b releaseJSON) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return entries
}

// printReleases prints, below another table, one row for each release and variant. It prints nothing if there are none.
func printReleases(out *output, survey *releases.Survey, everyone *roster.Roster) {
	if len(survey.Rows) == 0 {
		return
	}
	rows := [][]string{{"RELEASE", "CHART", "VERSION", "APP VERSION", "STATUS", "KEPT BY", "ON", "CLUSTERS"}}
	for _, row := range survey.Rows {
		for _, variant := range row.Variants {
			rows = append(rows, []string{
				row.Release.String(),
				variant.ChartTitle(),
				variant.Chart.Version,
				variant.Chart.AppVersion,
				string(variant.Status),
				variant.Keeper(),
				fmt.Sprintf("%d/%d", len(variant.Members), survey.MemberCount),
				variantMembersCell(variant, everyone),
			})
		}
	}
	out.line("")
	out.table(rows)
}

func variantMembersCell(variant releases.Variant, everyone *roster.Roster) string {
	describe := everyone.Describe
	if variant.StandsOut() && len(variant.Members) <= maxDifferingNamed {
		describe = everyone.DescribeExactly
	}
	if variant.Differs {
		return "! differs: " + describe(variant.Members)
	}
	return describe(variant.Members)
}
