package yamldoc

import "go.yaml.in/yaml/v3"

// minIndexedKeys is the size of a mapping from which a search for each of its keys would be slow.
const minIndexedKeys = 64

// keyPositions has, for each large mapping, the index of each key among the mapping's nodes.
// A mapping goes by its first key's node, which a copy of the mapping's own node shares.
type keyPositions map[*yaml.Node]map[string]int

func (p keyPositions) add(mapping *yaml.Node) {
	if len(mapping.Content) < 2*minIndexedKeys || p[mapping.Content[0]] != nil {
		return
	}
	positions := make(map[string]int, len(mapping.Content)/2)
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		positions[mapping.Content[i].Value] = i
	}
	p[mapping.Content[0]] = positions
}

func (p keyPositions) find(mapping *yaml.Node, key string) (index int, found bool) {
	if len(mapping.Content) >= 2*minIndexedKeys {
		index, found = p[mapping.Content[0]][key]
		return index, found
	}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i, true
		}
	}
	return 0, false
}
