package wheels

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

func TestTensorFlowServingsOwnClientGetsPythonsResults(t *testing.T) {
	dir := t.TempDir()
	python := func(environment string, args ...string) string {
		return harness.Output(t, "", "env", append([]string{"--unset=LD_LIBRARY_PATH", harness.Script(t, "python.sh", environment)}, args...)...)
	}
	python("2.15", "serving_addons.py", dir)
	require.Contains(t, string(harness.Read(t, dir, "addons/1/saved_model.pb")), "Addons>ParseTime")
	python("newest", "serving_client.py", "export", dir)
	harness.Load(t, "mish").Copy(t, dir, "mish/1")
	harness.Load(t, "bert_tokenizer").Copy(t, dir, "tokenizer/1")
	require.NoError(t, os.Symlink(harness.Root(t, "tests/calls/testdata/model"), dir+"/calls"))
	harness.Write(t, harness.Read(t, dir, "classifier/00000123/saved_model.pb"), dir, "classifier/00000124/saved_model.pb")
	config := harness.Write(t, `model_config_list {
		config { name: "addons" base_path: "addons" }
		config { name: "mish" base_path: "mish" }
		config { name: "tokenizer" base_path: "tokenizer" }
		config { name: "classifier" base_path: "classifier" version_labels { key: "stable" value: 123 } }
		config { name: "regressor" base_path: "regressor" }
		config { name: "calls" base_path: "calls" }
	}`, dir, "models.config")

	server := served.Command(t, "--model_config_file="+config, "--allow_reload_config")
	checked := strings.Fields(python("newest", "serving_client.py", "check", dir, server.GRPC, server.REST))
	require.Equal(t, []string{"addons", "tokenizer", "every_type", "examples", "metadata", "status_and_reload"}, checked)
}
