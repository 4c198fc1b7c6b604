package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/xlamodule"
	"github.com/opbridge-go/opbridge/internal/tf/xlarelease"
)

// measure returns the facts of this process's TensorFlow, sorted.
func measure() ([]string, error) {
	tf, err := capi.Open()
	if err != nil {
		return nil, err
	}
	// This comes first, since XLA registers the kernels that xlaKernels lists only once a session has started.
	versions, err := moduleVersions(tf)
	if err != nil {
		return nil, err
	}
	kernels, kernelsErr := xlaKernels(tf)
	terms, termsErr := moduleTerms(tf.Path)
	mlirTerms, mlirErr := moduleTerms(filepath.Join(filepath.Dir(tf.Path), locate.Framework))
	facts := slices.Concat(versions, kernels, terms, mlirTerms)
	return slices.Compact(slices.Sorted(slices.Values(facts))), errors.Join(kernelsErr, termsErr, mlirErr)
}

// oldModule is a node whose module every release from 2.13 on can read. That is needed because some releases parse the
// module before they check the node's version attribute.
const oldModule = "internal/tf/xlamodule/testdata/old.pb"

// moduleVersions returns a fact for each value of XlaCallModule's version attribute that TensorFlow does not reject.
func moduleVersions(tf *capi.TensorFlow) (facts []string, err error) {
	encoded, err := os.ReadFile(oldModule)
	if err != nil {
		return nil, err
	}
	node := &tfpb.NodeDef{}
	if err := proto.Unmarshal(encoded, node); err != nil {
		return nil, err
	}
	const beyondAny = 16
	for version := range int64(beyondAny) {
		node.Attr["version"] = tfpb.IntAttr(version)
		if err := run(tf, node); err == nil || !strings.Contains(err.Error(), "is not supported") {
			facts = append(facts, fmt.Sprint(xlarelease.ModuleVersionFact, " ", version))
		}
	}
	return facts, nil
}

// run runs a node whose input x is a 2×2 matrix.
func run(tf *capi.TensorFlow, node *tfpb.NodeDef) error {
	def := tf.OpDef(node.GetOp())
	maps.DeleteFunc(node.GetAttr(), func(name string, _ *tfpb.AttrValue) bool { return opdef.Attr(def, name) == nil })
	zeros := tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Shape: []int64{2, 2}, Data: make([]byte, 16)}
	x := &tfpb.NodeDef{Name: "x", Op: "Const", Attr: opdef.Attrs{"dtype": tfpb.TypeAttr(zeros.Type), "value": tfpb.TensorAttr(zeros.Proto())}}
	graph := &tfpb.GraphDef{Node: []*tfpb.NodeDef{x, node}, Versions: &tfpb.VersionDef{Producer: tfpb.GraphVersion}}
	session, err := tf.NewSession(graph, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
	if err != nil {
		return err
	}
	defer session.Close()
	step, err := session.Step(nil, []string{node.GetName()})
	if err == nil {
		_, err = step.Run(nil)
	}
	return err
}

func xlaKernels(tf *capi.TensorFlow) (facts []string, err error) {
	registry, err := tf.KernelTable()
	if err != nil {
		return nil, err
	}
	for op := range registry {
		kernels, err := registry.Of(op)
		if err != nil {
			return nil, err
		}
		for _, kernel := range kernels {
			if kernel.GetDeviceType() == "XLA_CPU_JIT" && kernel.GetLabel() == "" {
				facts = append(facts, strings.Join(append([]string{xlarelease.KernelFact, op}, masks(kernel)...), " "))
			}
		}
	}
	return facts, nil
}

// masks returns each of a kernel's type constraints as "name=mask", sorted. The mask is hex, with a bit for each
// allowed type.
func masks(kernel *tfpb.KernelDef) (words []string) {
	for _, constraint := range kernel.GetConstraint() {
		mask := 0
		for _, t := range constraint.GetAllowedValues().GetList().GetType() {
			if t <= xlarelease.LastListedType {
				mask |= 1 << t
			}
		}
		words = append(words, fmt.Sprintf("%s=%x", constraint.GetName(), mask))
	}
	slices.Sort(words)
	return words
}

var versionedName = regexp.MustCompile(`^vhlo\.[a-z0-9_]+_v\d+$`)

// moduleTerms returns a fact for each term (see xlamodule.Module.Terms) whose name is among a library's string
// constants.
func moduleTerms(library string) (facts []string, err error) {
	file, err := elf.Open(library)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	constants, err := file.Section(".rodata").Data()
	for text := range bytes.SplitSeq(constants, []byte{0}) {
		if bytes.HasSuffix(text, []byte(xlamodule.RangeTerm)) {
			facts = append(facts, xlarelease.ModuleTermFact+" "+xlamodule.RangeTerm)
		}
		// Other data may come just before a name.
		if start := bytes.LastIndex(text, []byte("vhlo.")); start >= 0 && versionedName.Match(text[start:]) {
			facts = append(facts, xlarelease.ModuleTermFact+" "+string(text[start:]))
		}
	}
	return facts, err
}
