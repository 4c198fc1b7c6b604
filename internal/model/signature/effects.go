package signature

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Effects is what a call of a signature does, other than compute its outputs from its inputs.
// A loaded model's come from prepare.Session.Effects.
type Effects struct {
	// Changes names an op that may change the model's state, or act outside it. It is "" if there is none.
	Changes string
	// Random says that equal inputs may give different outputs, because the call draws random numbers or reads the clock.
	Random bool
	// Loops says that its inputs' values, and not only their sizes, may decide how long it takes.
	Loops bool
	// Waits says that it may wait for another call or process, as on a queue.
	Waits bool
	// Gathers says that it collects concurrent calls into batches itself.
	Gathers bool
}

var (
	randomOps = regexp.MustCompile(`^(Random|Stateful(Standard|Truncated|Uniform|Random))|CandidateSampler$|SkipGram|` +
		`^(Multinomial|(Parameterized)?TruncatedNormal|SampleDistortedBoundingBox(V2)?|NonDeterministicInts|Timestamp)$`)
	loopOps    = regexp.MustCompile(`^(While|StatelessWhile|For|LoopCond|XlaWhile|XlaCallModule)$|Dataset|Iterator`)
	waitingOps = regexp.MustCompile(`^(Queue(En|De)queue|BarrierTake|(Ordered)?Map(Stage|Unstage|Peek)|Collective|Rpc)|TakeGradient$|` +
		`^(Stage|Unstage|StagePeek|Recv|RemoteCall)$`)
	gatheringOps = regexp.MustCompile(`^(BatchFunction|Batch|Unbatch)$`)

	// harmlessOps are stateful or take a reference, but change nothing that outlasts a step: they only make a
	// handle, read, call a function, or write to temporary state. The last line lists ops from outside TensorFlow.
	harmlessOps = regexp.MustCompile(`^(VarHandleOp|Variable(V2|Shape)?|ReadVariableOp|VarIsInitializedOp|IsVariableInitialized|DisableCopyOnRead|` +
		`ResourceGather(Nd)?|(Mutable(Dense)?)?HashTable(OfTensors)?(V2)?|LookupTable(Find|Size|Export)(V2)?|` +
		`StatefulPartitionedCall|If|Case|While|XlaCallModule|BatchFunction|Ref(Enter|Exit|Identity|Merge|NextIteration|Select|Switch)|` +
		`Assert|CheckNumerics(V2)?|GuaranteeConst|Empty|DeepCopy|DeviceIndex|StatelessRandomGetAlg|CudnnRNN(V2|V3)?|` +
		`TensorArray\w*|Stack(Push|Pop|Close)?(V2)?|(Destroy)?TemporaryVariable|` +
		`Sentencepiece\w*|WordpieceTokenizeWithOffsets|SimpleML(Inference\w*|CreateModelResource)|Scann>Scann(Search\w*|CreateSearcher)|TFRA>\w*(Find\w*|Size|OfTensors))$`)
)

// Add records an op that the signature runs. If def is nil, it assumes that the op may change state.
func (e *Effects) Add(op string, def *tfpb.OpDef) {
	random := randomOps.MatchString(op)
	e.Random = e.Random || random
	e.Loops = e.Loops || loopOps.MatchString(op)
	e.Waits = e.Waits || waitingOps.MatchString(op)
	e.Gathers = e.Gathers || gatheringOps.MatchString(op)
	// TensorFlow 1's assignments are not marked stateful.
	writes := def == nil || def.GetIsStateful() || slices.ContainsFunc(def.GetInputArg(), (*tfpb.OpDef_ArgDef).GetIsRef)
	if writes && !random && !harmlessOps.MatchString(op) {
		e.Changes = cmp.Or(e.Changes, op)
	}
}
