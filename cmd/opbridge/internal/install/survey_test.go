package install

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/plan"
)

func TestTheRuntimeFitsTheModules(t *testing.T) {
	module := func(version int) string { return fmt.Sprint("y = XlaCallModule(x) version=", version) }
	const audio, forCUDA = "y = IO>AudioResample(x)", "y = XlaCallModule(x) version=9 platforms={list{s:'CUDA'}}"
	oldWheel := newSandbox(t).wheel("tensorflow_cpu-2.15.0", anyPython, files{})
	for _, test := range []struct {
		request            string
		models             []string
		gpu                bool
		specifier, refusal string
	}{
		{request: "tensorflow", models: []string{"y = Neg(x)"}},
		{request: "tensorflow", models: []string{module(9), module(10)}, specifier: ">=2.20"},
		{request: "tensorflow<2.19", models: []string{module(9)}, specifier: "<2.19,>=2.16"},
		{request: "tensorflow==2.20.0", models: []string{module(10)}, specifier: "==2.20.0"},
		{request: "tensorflow", models: []string{module(11)}, specifier: ">=2.23"},
		{request: "tf-nightly", models: []string{module(11)}, specifier: ">=2.23.0.dev0"},
		{request: "tensorflow", models: []string{module(3)}, specifier: "<2.14"},
		{request: "tensorflow", models: []string{module(3), audio}, specifier: "==2.13.0"},
		{request: "tensorflow", models: []string{forCUDA}, gpu: true, specifier: ">=2.16"},

		{request: "tensorflow", models: []string{forCUDA}, refusal: "only for CUDA"},
		{request: "tensorflow<2.20", models: []string{module(10)}, refusal: "need TensorFlow 2.20 or later"},
		{request: oldWheel, models: []string{module(9)}, refusal: "need TensorFlow 2.16 or later"},
		{request: "tensorflow", models: []string{module(10), audio}, refusal: "the models' XLA modules need TensorFlow 2.20 or later"},
		{request: "tensorflow", models: []string{module(3), module(9)}, refusal: "separate processes"},
	} {
		var all surveys
		for _, text := range test.models {
			all = append(all, survey{"model", &plan.Model{Needs: needs.Of(graph.New(graphtest.Parse(t, graphtest.Serve+text)))}})
		}
		r, _, err := all.fit(request(t, test.request), plan.Host{GPU: test.gpu})
		if test.refusal != "" {
			require.ErrorContains(t, err, test.refusal, test)
			continue
		}
		require.NoError(t, err, test)
		require.Equal(t, test.specifier, r.Specifier, test)
	}
}

func TestAForestThatWeCannotRunGetsARuntimeThatItsPackageFits(t *testing.T) {
	model := &plan.Model{Needs: needs.Of(graph.New(graphtest.Parse(t, graphtest.Serve+"y = "+forest.Predict+"(x)")))}
	all := surveys{{"model", model}}
	require.Empty(t, all.packageOps())

	model.UnknownForest = "it has a postprocessor"
	require.Equal(t, []string{forest.Predict}, all.packageOps())
	r, _, err := all.fit(request(t, "tensorflow"), plan.Host{})
	require.NoError(t, err)
	version, err := abi.ParseVersion(r.exactVersion())
	require.NoError(t, err)
	_, err = abi.Release("ydf-tf", version)
	require.NoError(t, err)
}
