package cli

import (
	"fleetdeck/discovery"
	"fleetdeck/internal/app/matrix"
	"fleetdeck/reconcile"
)

type kindsJSON struct {
	Kinds   []kindJSON          `json:"kinds"`
	Cohorts []cohortJSON        `json:"cohorts"`
	Errors  []reconcile.Problem `json:"errors"`
}

type kindJSON struct {
	APIVersion   string                       `json:"apiVersion"`
	Kind         string                       `json:"kind"`
	Namespaced   bool                         `json:"namespaced"`
	Everywhere   bool                         `json:"everywhere"`
	Watchable    bool                         `json:"watchable"`
	Clusters     map[string]discovery.Support `json:"clusters"`
	DeprecatedIn string                       `json:"deprecatedIn,omitempty"`
	RemovedIn    string                       `json:"removedIn,omitempty"`
	Replacement  string                       `json:"replacement,omitempty"`
	// Schemas is nil, and left out, without --schemas.
	Schemas []schemaJSON `json:"schemas,omitzero"`
}

type cohortJSON struct {
	Clusters []string `json:"clusters"`
}

type schemaJSON struct {
	Clusters []string `json:"clusters"`
	// Fields say how it differs from the first schema.
	Fields []reconcile.Field `json:"fields"`
}

// kindsAsJSON leaves the errors to its caller.
func kindsAsJSON(answers *matrix.Matrix, rows []*matrix.Row, withSchemas bool) kindsJSON {
	result := kindsJSON{Kinds: []kindJSON{}, Cohorts: []cohortJSON{}}
	for _, row := range rows {
		kind := kindAsJSON(answers, row)
		if withSchemas {
			kind.Schemas = schemasAsJSON(answers, row)
		}
		result.Kinds = append(result.Kinds, kind)
	}
	for _, cohort := range answers.Cohorts(rows) {
		result.Cohorts = append(result.Cohorts, cohortJSON{Clusters: cohort.Names()})
	}
	return result
}

func kindAsJSON(answers *matrix.Matrix, row *matrix.Row) kindJSON {
	kind := kindJSON{
		APIVersion:   row.GroupVersion().String(),
		Kind:         row.Kind,
		Namespaced:   row.Namespaced,
		Everywhere:   row.Everywhere,
		Watchable:    row.Watchable,
		Clusters:     make(map[string]discovery.Support, len(answers.Members)),
		DeprecatedIn: row.Lifecycle.DeprecatedIn,
		RemovedIn:    row.Lifecycle.RemovedIn,
		Replacement:  row.Lifecycle.Replacement,
	}
	for _, member := range answers.Members {
		kind.Clusters[member.Name] = member.Catalog.Support(row.GroupVersionKind)
	}
	return kind
}

func schemasAsJSON(answers *matrix.Matrix, row *matrix.Row) []schemaJSON {
	schemas := []schemaJSON{}
	for i, names := range answers.SchemaHolders(row) {
		schemas = append(schemas, schemaJSON{Clusters: names, Fields: fieldsAsJSON(row.Schemas[0].Differences(row.Schemas[i]))})
	}
	return schemas
}
