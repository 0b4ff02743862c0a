package yamlfile

import "go.yaml.in/yaml/v3"

// Items reads a list of values of any kind.
func (n Node) Items(what string) (items []Node, err error) {
	if n.node.Kind != yaml.SequenceNode && !n.IsEmpty() {
		return nil, n.Errorf("%s must be a list, with a - before each item", what)
	}
	for _, item := range n.node.Content {
		items = append(items, n.at(item))
	}
	return items, n.visit(len(items))
}

// Uint32 reads a whole number in any of YAML's spellings, such as 1_000.
func (n Node) Uint32(what string) (number uint32, err error) {
	if n.node.ShortTag() == "!!float" || n.node.Decode(&number) != nil {
		return 0, n.Errorf("%s must be a whole number from 0 to 4294967295, without quotes", what)
	}
	return number, nil
}

// Object reads a mapping whose contents are the operator's own.
func (n Node) Object(what string) (object map[string]any, err error) {
	if n.node.Decode(&object) != nil {
		return nil, n.Errorf(`%s must be written as "name: value", with no name twice`, what)
	}
	return object, nil
}
