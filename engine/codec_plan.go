package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/starflow-lang/starflow/lang/expr"
)

// A packedNode is a copy of a node that holds only plain data, and beside it
// what was taken out. Nodes refer to one another by their place in a list.
type packedNode struct {
	Node     Node
	Branches [][]int       `json:",omitempty"`
	Codes    []*packedCode `json:",omitempty"` // in the order of Node.codes
	Context  []int         `json:",omitempty"` // -1 for a dependency by name
	Params   [][]Packed    `json:",omitempty"` // the default, then the choices
}

type packedCode struct {
	Traits   Traits
	IsExpr   bool   `json:",omitempty"`
	Constant Packed `json:",omitempty"`
}

// distantCode stands for code that only a worker has.
type distantCode struct{ traits Traits }

func (d distantCode) Traits() Traits { return d.traits }

// codes returns each place in n where the walker looks for code.
func (n *Node) codes() []*Code {
	codes := []*Code{&n.Subject}
	if t := n.Task; t != nil {
		codes = append(codes, &t.Body, &t.ShouldRun, &t.OutputFile)
		for i := range t.Guardrails {
			codes = append(codes, &t.Guardrails[i])
		}
	}
	if n.Workflow != nil {
		for i := range n.Workflow.Hooks {
			codes = append(codes, &n.Workflow.Hooks[i])
		}
	}
	return append(codes, &n.Key)
}

// PackPlan stores all of a plan that the walker needs: its graph, policies and
// expressions, and no code.
func (c *Codec) PackPlan(plan *Plan) Packed {
	ids := map[*Node]int{}
	var nodes []*Node
	var number func(*Node)
	number = func(n *Node) { // children first
		if _, numbered := ids[n]; numbered {
			return
		}
		for _, child := range slices.Concat(n.Branches...) {
			number(child)
		}
		ids[n], nodes = len(nodes), append(nodes, n)
	}
	number(plan.Root.Node)
	packed := make([]packedNode, len(nodes))
	for i, n := range nodes {
		packed[i] = c.packNode(n, ids)
	}
	data, err := json.Marshal(packed)
	must(err)
	// JSON writes this escape in place of a byte that it cannot hold.
	if bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), nil), []byte(`\ufffd`)) {
		must(errors.New("a name, a route's key or a condition of the workflow is not valid UTF-8"))
	}
	return c.PackBytes(data, 0)
}

func (c *Codec) packNode(original *Node, ids map[*Node]int) packedNode {
	p := packedNode{Node: *original}
	n := &p.Node
	for _, branch := range n.Branches {
		children := make([]int, len(branch))
		for i, child := range branch {
			children[i] = ids[child]
		}
		p.Branches = append(p.Branches, children)
	}
	n.Branches, n.Agent = nil, nil
	if n.Task != nil {
		n.Task = new(*n.Task)
		n.Task.Guardrails, n.Task.Context = slices.Clone(n.Task.Guardrails), slices.Clone(n.Task.Context)
		for i, dependency := range n.Task.Context {
			id, byNode := ids[dependency.Node]
			if !byNode {
				id = -1
			}
			p.Context, n.Task.Context[i].Node = append(p.Context, id), nil
		}
	}
	if n.Route != nil {
		n.Route = new(*n.Route)
		n.Route.Matcher = nil
	}
	if n.Workflow != nil {
		n.Workflow = new(*n.Workflow)
		n.Workflow.Params = slices.Clone(n.Workflow.Params)
		for i := range n.Workflow.Params {
			param := &n.Workflow.Params[i]
			values := []Packed{c.pack(param.Default)}
			for _, choice := range param.Choices {
				values = append(values, c.pack(choice))
			}
			p.Params, param.Default, param.Choices = append(p.Params, values), nil, nil
		}
	}
	for _, code := range n.codes() {
		p.Codes, *code = append(p.Codes, c.packCode(*code)), nil
	}
	return p
}

func (c *Codec) packCode(code Code) *packedCode {
	if code == nil {
		return nil
	}
	e, isExpr := code.(*Expr)
	p := &packedCode{Traits: code.Traits(), IsExpr: isExpr}
	if !isExpr {
		p.Traits.Label = c.Secrets.Mask(string(bytes.ToValidUTF8([]byte(p.Traits.Label), nil)))
	} else if p.Traits.Kind == CodeConstant {
		v, _ := e.eval(nil)
		if _, isStream := v.(Stream); isStream {
			p.IsExpr = false
		} else {
			p.Constant = c.pack(v)
		}
	}
	return p
}

// UnpackPlan returns a plan whose steps match those of the plan that was packed.
// Its code, apart from each [Expr], has only its traits.
func (c *Codec) UnpackPlan(p Packed) *Plan {
	var packed []packedNode
	must(json.Unmarshal(c.UnpackBytes(p), &packed))
	for i := range packed {
		c.unpackNode(&packed[i], packed)
	}
	plan, faults := NewPlan(&packed[len(packed)-1].Node)
	must(faults.Err())
	return plan
}

func (c *Codec) unpackNode(p *packedNode, all []packedNode) {
	n := &p.Node
	n.Branches = make([][]*Node, len(p.Branches))
	for i, branch := range p.Branches {
		for _, id := range branch {
			n.Branches[i] = append(n.Branches[i], &all[id].Node)
		}
	}
	for i, id := range p.Context {
		if id >= 0 {
			n.Task.Context[i].Node = &all[id].Node
		}
	}
	for i, values := range p.Params {
		param := &n.Workflow.Params[i]
		param.Default = c.unpack(values[0])
		for _, choice := range values[1:] {
			param.Choices = append(param.Choices, c.unpack(choice))
		}
	}
	for i, code := range n.codes()[:len(p.Codes)] { // An older plan has fewer.
		*code = c.unpackCode(p.Codes[i])
	}
	var err error
	if n.Route != nil {
		n.Route.Matcher, err = expr.NewMatcher(n.Route.Keys)
	}
	must(errors.Join(err, n.Measure()))
}

func (c *Codec) unpackCode(p *packedCode) Code {
	var parse func(string) (*Expr, error)
	switch {
	case p == nil:
		return nil
	case !p.IsExpr:
		return distantCode{p.Traits}
	case p.Traits.Kind == CodeConstant:
		return Constant(c.unpack(p.Constant), p.Traits.Label)
	case p.Traits.Kind == CodeCondition:
		parse = ParseCondition
	case p.Traits.Kind == CodeTemplate:
		parse = ParseTemplate
	case p.Traits.Kind == CodeReference:
		parse = ParseReference
	default:
		must(fmt.Errorf("this version cannot evaluate a %s", p.Traits.Kind))
	}
	e, err := parse(p.Traits.Label)
	must(err)
	return e
}

// Fingerprint is equal for two plans in which each ID means the same step.
func (p *Plan) Fingerprint() string {
	digest := sha256.New()
	for _, step := range p.Steps[1:] {
		fmt.Fprintf(digest, "%s %q %d\n", step.Kind, step.segment, step.Parent.ID)
	}
	return hex.EncodeToString(digest.Sum(nil))
}
