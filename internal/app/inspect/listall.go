package inspect

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"fleetdeck/fleet"
	"fleetdeck/internal/base/async"
)

const (
	wholeListPageSize = 500
	// kindsAtOnce is how many kinds are read from one member at once. The kinds of the category "all" fit.
	kindsAtOnce = 16
)

// ListQuery says which objects ListAll looks for.
type ListQuery struct {
	Kinds []ResolvedKind
	// Namespace and Name narrow the list, unless they are empty.
	Namespace, Name string
	// MembersAtOnce limits how many members are read at the same time.
	MembersAtOnce int
}

// MemberRow is a row of a member's table.
type MemberRow struct {
	Member string
	Listed
}

// FleetList is what ListAll has found.
type FleetList struct {
	// Rows are sorted by member, group, version, kind, namespace and name.
	Rows []MemberRow
	// Problems are sorted by member.
	Problems []Problem
}

// ListAll reads every page of some kinds from the members that are ready. It is no problem if one lacks a kind or an object.
func ListAll(ctx context.Context, members []*fleet.Member, query ListQuery) FleetList {
	var mu sync.Mutex
	var found FleetList
	async.Each(members, query.MembersAtOnce, func(member *fleet.Member) {
		if member.State != fleet.Ready {
			return
		}
		async.Each(query.Kinds, kindsAtOnce, func(kind ResolvedKind) {
			rows, err := listWhole(ctx, member, kind.Ref(query.Namespace, query.Name))
			mu.Lock()
			defer mu.Unlock()
			found.Rows = append(found.Rows, rows...)
			if err != nil {
				found.Problems = append(found.Problems, Problem{Member: member.Name, Message: err.Error()})
			}
		})
	})
	slices.SortFunc(found.Rows, compareMemberRows)
	slices.SortFunc(found.Problems, compareProblems)
	found.Problems = slices.Compact(found.Problems)
	return found
}

// listWhole returns, beside an error, the rows that it has read before.
func listWhole(ctx context.Context, member *fleet.Member, ref Ref) ([]MemberRow, error) {
	if _, isServed, err := KindOn(member, ref.GroupVersionKind); !isServed {
		return nil, err
	}
	var rows []MemberRow
	var from Position
	for {
		page, err := List(ctx, member, ref, wholeListPageSize, from)
		for _, row := range page.Rows {
			rows = append(rows, MemberRow{Member: member.Name, Listed: row})
		}
		if err != nil || !page.HasMore() {
			return rows, err
		}
		from = page.Next
	}
}

func compareMemberRows(a, b MemberRow) int {
	return cmp.Or(
		cmp.Compare(a.Member, b.Member),
		cmp.Compare(a.Group, b.Group),
		cmp.Compare(a.Version, b.Version),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}
