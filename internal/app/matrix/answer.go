package matrix

import (
	"strconv"

	"fleetdeck/discovery"
)

// Answer is what one member says about one kind: its discovery.Support, and how its schema compares if that was asked.
type Answer uint16

// The answers. A member that gives one of the last three serves the kind too.
const (
	Served Answer = iota
	Absent
	OtherVersion
	Unknown
	// SchemaPending is the answer of a member whose schemas are still being read.
	SchemaPending
	// SchemaUnknown is the answer of a member whose schema could not be read.
	SchemaUnknown
	// OtherSchema stands for the second commonest schema, OtherSchema+1 for the third, and so on.
	OtherSchema
)

var answerBySupport = map[discovery.Support]Answer{
	discovery.Served:       Served,
	discovery.Absent:       Absent,
	discovery.OtherVersion: OtherVersion,
	discovery.Unknown:      Unknown,
}

var answerWords = map[Answer]string{
	Served:        string(discovery.Served),
	Absent:        string(discovery.Absent),
	OtherVersion:  string(discovery.OtherVersion),
	Unknown:       string(discovery.Unknown),
	SchemaPending: "schema-pending",
	SchemaUnknown: "schema-unknown",
	OtherSchema:   "other-schema",
}

// SchemaAnswer is the answer of the members that have the schema at an index of Row.Schemas.
func SchemaAnswer(index int) Answer {
	if index <= 0 {
		return Served
	}
	return OtherSchema + Answer(index-1)
}

// serves reports whether the member serves the kind in that version, with whatever schema.
func (a Answer) serves() bool { return a == Served || a >= SchemaPending }

// HasOtherSchema reports whether the member's schema is known, and is not the commonest.
func (a Answer) HasOtherSchema() bool { return a >= OtherSchema }

// Lacks reports whether the member is known not to serve the kind in that version.
func (a Answer) Lacks() bool { return a == Absent || a == OtherVersion }

// SchemaIndex is the place of the member's schema in Row.Schemas. It is 0 unless HasOtherSchema.
func (a Answer) SchemaIndex() int { return max(0, int(a)-int(OtherSchema)+1) }

// String gives one word, such as "absent", "other-schema" or "other-schema-2".
func (a Answer) String() string {
	if a > OtherSchema {
		return answerWords[OtherSchema] + "-" + strconv.Itoa(a.SchemaIndex())
	}
	return answerWords[a]
}
